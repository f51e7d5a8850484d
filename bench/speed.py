"""A step and a stop, beside bare SSH and the peers' shells, interleaved.

Usage: .venv/bin/python -m bench.speed [--peers PYTHON]

PYTHON is that of an environment with swe-rex and openhands-tools; docs/performance.md says how to make it.
"""

import argparse
import asyncio
import json
import subprocess
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import asyncssh

from bench.rig import QUIET_SECONDS, Bot, milliseconds_to_die, print_table, rig
from tests.fakes.model import keys, run
from tests.support import Sleep, evasions

STOPS = 21
STOPPED = {  # What the model does, and how many processes that starts.
    "shellhand": (lambda sleep: run(sleep), 1),
    "shellhand, six evasive processes": (lambda sleep: run(evasions(sleep)), 6),
    "shellhand, typed": (lambda sleep: keys(rf"{sleep}\n", 60), 1),
    "shellhand, six evasive, typed": (lambda sleep: keys(rf"{evasions(sleep)}\n", 60), 6),
}


class Peer:
    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self.name, self._process = name, process

    async def do(self, *request: object) -> tuple[float, str]:
        """Its milliseconds, and the end of its output."""
        self._process.stdin.write(f"{json.dumps(request)}\n".encode())
        return json.loads(await self._process.stdout.readline())


@asynccontextmanager
async def peer(python: str, name: str) -> AsyncIterator[Peer]:
    program, pipe = Path(__file__).with_name("peer_shells.py"), subprocess.PIPE
    process = await asyncio.create_subprocess_exec(python, "-P", program, name, stdin=pipe, stdout=pipe)
    try:
        await (started := Peer(name, process)).do("run", "true", 10)
        yield started
    finally:
        await process.communicate(b"")


async def steps(
    bot: Bot, ssh: asyncssh.SSHClientConnection, peers: list[Peer], command: str, last_line: str, rounds: int
) -> None:
    times, task = defaultdict(list), await bot.task()
    await task.step("true")
    for _ in range(rounds):
        await asyncio.sleep(QUIET_SECONDS)
        times["shellhand, a whole step"].append(await task.step(command))
        assert rf"{last_line}\n[exit 0".encode() in task.request
        await asyncio.sleep(QUIET_SECONDS)
        start = time.perf_counter()
        assert (await ssh.run(command)).stdout.endswith(f"{last_line}\n")
        times["bare conn.run"].append((time.perf_counter() - start) * 1000)
        for each in peers:
            await asyncio.sleep(QUIET_SECONDS)
            taken, output = await each.do("run", command, 120)
            assert output.split()[-1] == last_line, output
            times[each.name].append(taken)
    await task.finish()
    print_table(f"{command}, {rounds} rounds", times)


async def stops(bot: Bot, ssh: asyncssh.SSHClientConnection, peers: list[Peer]) -> None:
    times = defaultdict(list)
    for _ in range(STOPS):
        for name, (reply, processes) in STOPPED.items():
            task = await bot.task()
            task.reply(reply(sleep := Sleep()))
            await sleep.started(processes)
            times[name].append(await milliseconds_to_die(sleep, bot.slack.say("!stop", thread=task.question)))
            await bot.slack.outcome(task.question)
        pid = (await ssh.run(f"{(sleep := Sleep())} >/dev/null 2>&1 & echo $!")).stdout
        await sleep.started()
        times["bare kill over SSH"].append(await milliseconds_to_die(sleep, ssh.run(f"kill -9 {pid!s}")))
        for each in peers:
            await each.do("run", str(sleep := Sleep()), 0.5)

            async def interrupt(each: Peer = each) -> None:
                times[f"{each.name}, until its interrupt returns"].append((await each.do("interrupt"))[0])

            dead = await milliseconds_to_die(sleep, interrupt())
            times[f"{each.name}, until the process is dead"].append(dead)
    print_table(f"A stop, {STOPS} rounds", times)


async def main(python: str | None) -> None:
    async with rig() as bot, bot.process(), bot.bare_ssh() as ssh, AsyncExitStack() as stack:
        peers = [await stack.enter_async_context(peer(python, name)) for name in ("SWE-ReX", "OpenHands") if python]
        await steps(bot, ssh, peers, "echo hi", "hi", rounds=41)
        await steps(bot, ssh, peers, "seq 1000000", "1000000", rounds=5)
        await stops(bot, ssh, peers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON")
    asyncio.run(main(parser.parse_args().peers))
