"""How soon after `!stop` a task's processes are dead. Usage: .venv/bin/python -m bench.stop

The clock runs from a fake Slack sending the message to a real `shellhand serve`, until the kernel reports the
last process gone. The baseline, in the same run and the same sandbox, is a bare `kill` over an open connection.
"""

import asyncio
import os
import select
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

import asyncssh

from core.channels import ChannelSettings
from core.settings import Settings
from sandboxes.providers.base import Site
from sandboxes.providers.local.provider import LocalProvider
from tests.fakes.model import FakeModel, keys, run
from tests.fakes.slack import CHANNEL, FakeSlack
from tests.support import Sleep, evasions, shared_variables

ROUNDS = 21
BASELINE = "bare kill over SSH"
CASES = {  # What the model does, and how many processes that starts.
    "ordinary command": (lambda sleep: run(sleep), 1),
    "evasive command": (lambda sleep: run(evasions(sleep)), 6),
    "ordinary, typed": (lambda sleep: keys(rf"{sleep}\n", 60), 1),
    "evasive, typed": (lambda sleep: keys(rf"{evasions(sleep)}\n", 60), 6),
}


async def milliseconds_to_die(sleep: Sleep, stop: Awaitable[object]) -> float:
    await asyncio.sleep(0.2)  # So that the step's own posts are out of the way.
    handles = [os.pidfd_open(pid) for pid in sleep.pids]

    def wait() -> float:
        for handle in handles:
            assert select.select([handle], [], [], 10)[0], "a process survived"
            os.close(handle)
        return time.perf_counter()

    dead = asyncio.get_running_loop().run_in_executor(None, wait)
    start = time.perf_counter()
    await stop
    return (await dead - start) * 1000


async def measure(slack: FakeSlack, model: FakeModel, ssh: asyncssh.SSHClientConnection) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in (BASELINE, *CASES)}
    for _ in range(ROUNDS):
        sleep = Sleep()
        pid = (await ssh.run(f"{sleep} >/dev/null 2>&1 & echo $!")).stdout
        await sleep.started()
        times[BASELINE].append(await milliseconds_to_die(sleep, ssh.run(f"kill -9 {pid!s}")))
        for name, (reply, processes) in CASES.items():
            sleep = Sleep()
            model.script(reply(sleep))
            question = await slack.ask("wait")
            await sleep.started(processes)
            times[name].append(await milliseconds_to_die(sleep, slack.say("!stop", thread=question)))
            await slack.outcome(question)
    return times


async def main(home: Path) -> None:
    async with FakeSlack() as slack, FakeModel() as model:
        slack.burst = 10_000
        variables = shared_variables() | {"SHELLHAND_HOME": str(home), "OPENAI_BASE_URL": model.url}
        variables |= slack.variables
        provider = LocalProvider(Site(f"slack:{CHANNEL}", ChannelSettings(), Settings.parse(variables), print))
        ssh = await provider.connect()
        (home / "shellhand.toml").write_text('[defaults]\nask = "never"')
        shellhand = Path(sys.executable).with_name("shellhand")
        bot = await asyncio.create_subprocess_exec(
            shellhand,
            "serve",
            env=variables | {"PATH": os.environ["PATH"]},
            cwd=home,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            times = await measure(slack, model, ssh)
        finally:
            bot.terminate()
            await bot.wait()
            ssh.close()
            await provider.close()
            await provider.remove()

    print(f"{'':20} {'median ms':>10} {'worst ms':>10} {'× baseline':>11}")
    for name, samples in times.items():
        median = statistics.median(samples)
        print(f"{name:20} {median:10.1f} {max(samples):10.1f} {median / statistics.median(times[BASELINE]):11.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        asyncio.run(main(Path(folder)))
