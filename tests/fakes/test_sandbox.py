"""The in-memory sandbox gives the same answers as a real one."""

import asyncio

import pytest

from core.ports.sandbox import ActionId, TaskId
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.text.escapes import strip_escapes
from sandboxes.client.pool import SandboxPool
from tests.support import Sleep, until

TASK, OTHER_TASK = TaskId("one", 1), TaskId("two", 1)


@pytest.fixture(params=["fake", "real"])
def sandbox_and_sleep(request, fake_sandbox, image, variables, stack):
    if request.param == "fake":
        return fake_sandbox.get("console:test"), fake_sandbox.sleep()
    pool = SandboxPool(Settings.parse(variables), Channels.parse(""))
    stack.push_async_callback(pool.close)
    return pool.get("console:test"), Sleep()


async def test_it_joins_stops_types_and_resets(sandbox_and_sleep):
    sandbox, sleep = sandbox_and_sleep
    await sandbox.connect()
    boot_id = await sandbox.boot_id()

    action = ActionId(TASK, 1)
    command = f"mkdir work && cd work; echo line >> n; {sleep}; cat n; ls; false && pwd"
    assert not await sandbox.has_receipt(action)
    abandoned = asyncio.create_task(sandbox.run(action, command, 600))
    await sleep.started()
    abandoned.cancel()
    await sleep.end()
    joined = await sandbox.run(action, command, 600)
    assert (joined.ending, joined.status, joined.head.endswith("line\nn\n")) == ("exited", 1, True)
    assert "line\nline" not in joined.head
    assert await sandbox.has_receipt(action)
    assert [(await sandbox.inspect(thread, [])).folder for thread in ("one", "two")] == ["/root/work", "/root"]

    running = asyncio.create_task(sandbox.run(ActionId(TASK, 2), f"echo so far; {sleep}; touch late", 600))
    await sleep.started()
    await until(lambda: sandbox.latest_output(ActionId(TASK, 2)))
    for _ in range(2):
        assert str(sleep) in (await sandbox.stop(TASK)).ended
    stopped = await running
    assert (stopped.ending, stopped.head, sleep.count) == ("stopped", "so far\n", 0)
    assert (await sandbox.run(ActionId(TASK, 3), "true", 600)).ending == "stopped"

    typing = ActionId(OTHER_TASK, 1)
    line = await sandbox.type_up_to_enter(typing, 0, b"ls")
    assert (line.reader, line.text, line.folder) == ("shell", "ls", "/root")
    assert await sandbox.press_enter(typing, 0, b"\n", line)
    assert await sandbox.type_up_to_enter(typing, 0, b"ls") is None
    screen = await sandbox.keys(typing, b"", 600)
    assert (screen.ending, screen.row, screen.column) == ("prompt", 2, 6)
    assert strip_escapes(screen.ansi).split() == ["~[0]$", "ls", "work", "~[0]$"]

    assert await sandbox.reset()
    assert await sandbox.boot_id() != boot_id
    assert not await sandbox.has_receipt(action)
