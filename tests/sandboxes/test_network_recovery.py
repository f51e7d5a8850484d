"""A sandbox has its network, whatever becomes of the bot's processes."""

import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from core.settings.channels import Channels
from tests.fakes.mirror import Site
from tests.fakes.model import call
from tests.sandboxes.hands import Hands
from tests.support import Sleep, until


@pytest.fixture
async def site(tmp_path, stack):
    (tmp_path / "page").write_text("hello\n")
    return await stack.enter_async_context(Site(tmp_path))


async def test_a_background_job_has_its_network_again_once_the_bot_is_back(
    serve, slack, open_sandbox, made_sandbox, site
):
    rules = f'{made_sandbox}network = ["{site.host}"]'
    before = open_sandbox(rules, channel="slack:C0123ABCD")
    await before.output(f"(while sleep 0.1; do curl -s {site.origin}/page; done) >/dev/null 2>&1 &")
    await until(lambda: site.hits)
    await before.sandbox.close()

    hits = site.hits
    await serve(rules)
    await until(lambda: site.hits > hits + 1, seconds=30)


async def test_a_frozen_process_is_passed_over(open_sandbox, on_local, site, variables, stack):
    """A socket that never accepts is all that a sandbox sees of a frozen process."""
    rules = f'{on_local}network = ["{site.host}"]'
    hands = open_sandbox(rules)
    await hands.output("true")
    os.chdir(Path(variables["SHELLHAND_HOME"], "sandboxes/console-test/egress"))
    (ours,) = Path().iterdir()
    frozen = stack.enter_context(socket.socket(socket.AF_UNIX))
    frozen.bind("frozen")
    frozen.listen(1)
    os.chmod("frozen", 0o666)
    if os.listdir()[0] != "frozen":  # It is the newest, and now it is also the first in the folder.
        for old, new in ((ours, "spare"), ("frozen", ours), ("spare", "frozen")):
            os.rename(old, new)
    fetch = f"curl -sS --max-time 20 {site.origin}/page"
    assert await hands.output(fetch) == "hello\n"

    with suppress(BlockingIOError), socket.socket(socket.AF_UNIX) as caller:
        caller.setblocking(False)
        caller.connect(os.listdir()[0])  # Its queue is full now, which must not hold up a process that joins.
    assert await open_sandbox(rules).output(fetch) == "hello\n"


async def test_a_listed_port_of_the_bots_own_loopback_is_reached(open_pool, made_sandbox, tmp_path, stack):
    (tmp_path / "page").write_text("hello\n")
    site = Site(tmp_path)
    site.host = "127.0.0.1"
    await stack.enter_async_context(site)
    pool = open_pool(f'{made_sandbox}network = ["127.0.0.1:{site.port}"]')
    hands = Hands(pool.get("console:test"))
    assert await hands.output(f"curl -sS {site.origin}/page") == "hello\n"

    async def is_closed():
        return (await hands.run(f"curl -sS {site.origin}/page")).status == "exit 7"

    pool._channels.adopt(Channels.parse(f"[defaults]\n{made_sandbox}"))
    await until(is_closed)


@pytest.mark.slow
async def test_a_bot_that_is_stopped_by_a_signal_gives_way(launch, model, open_sandbox, made_sandbox, site):
    rules = f'{made_sandbox}network = ["{site.host}"]'
    hands = open_sandbox(rules, channel="console:main")
    Path("shellhand.toml").write_text(f"[defaults]\n{rules}")
    sleep = Sleep()
    model.script(call("run", {"command": str(sleep)}))
    other = await launch("ask", "--yolo", "wait")
    await sleep.started()
    other.process.send_signal(signal.SIGSTOP)

    async def has_network():
        return (await hands.run(f"curl -s --max-time 5 {site.origin}/page")).output == "hello\n"

    await until(has_network)
