"""On PostgreSQL: how soon a stop reaches its worker, and how soon a lost worker's thread goes on elsewhere.

Usage: .venv/bin/python -m bench.workers

The baseline, in the same run, is the same stop on SQLite, in one process.
"""

import asyncio
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from bench.stop import milliseconds_to_die
from tests.engines.postgres import Postgres
from tests.fakes.model import FakeModel, done, run
from tests.fakes.slack import FakeSlack
from tests.support import Sleep, shared_variables, until

STOPS, HANDOVERS = 21, 3


class Bot:
    def __init__(self, slack: FakeSlack, model: FakeModel, folder: Path, database: dict[str, str]) -> None:
        self.slack, self.model, self.folder = slack, model, folder
        self.variables = shared_variables() | slack.variables | database | {"PATH": os.environ["PATH"]}
        self.variables |= {"SHELLHAND_HOME": str(folder), "OPENAI_BASE_URL": model.url}
        slack.burst = 10_000

    @asynccontextmanager
    async def process(self, role: str) -> AsyncIterator[asyncio.subprocess.Process]:
        program = Path(sys.executable).with_name("shellhand")
        with tempfile.NamedTemporaryFile(dir=self.folder) as log:
            process = await asyncio.create_subprocess_exec(
                program, role, env=self.variables, cwd=self.folder, stdin=subprocess.DEVNULL, stderr=log
            )
            try:
                await until(lambda: "ready" in Path(log.name).read_text())
                yield process
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()

    async def stop_milliseconds(self) -> float:
        self.model.script(run(sleep := Sleep()))
        question = await self.slack.ask("wait")
        await sleep.started()
        taken = await milliseconds_to_die(sleep, self.slack.say("!stop", thread=question))
        await self.slack.outcome(question)
        return taken

    async def handover_seconds(self, ending: signal.Signals) -> float:
        """From the signal until the other worker has taken the command's result to the model."""
        async with self.process("worker") as first:
            self.model.script(run(sleep := Sleep()), done("over"))
            question = await self.slack.ask("wait")
            await sleep.started()
            async with self.process("worker"):
                asked, start = len(self.model.requests), time.monotonic()
                first.send_signal(ending)
                await asyncio.sleep(0.1)
                os.kill(sleep.pids[0], signal.SIGTERM)
                await until(lambda: len(self.model.requests) > asked)
                taken = time.monotonic() - start
                await self.slack.outcome(question)
        return taken


async def main(postgres: Postgres) -> None:
    async with AsyncExitStack() as stack:
        bots = {}
        for name, database in (("SQLite", {}), ("PostgreSQL", {"DATABASE_URL": postgres.new_database()})):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            slack, model = [await stack.enter_async_context(fake) for fake in (FakeSlack(), FakeModel())]
            bots[name] = Bot(slack, model, folder, database)
            await stack.enter_async_context(bots[name].process("serve"))
        shared = bots["PostgreSQL"]
        async with shared.process("worker"), shared.process("worker"):
            rounds = [[await bot.stop_milliseconds() for bot in bots.values()] for _ in range(STOPS)]
        stops = dict(zip(bots, zip(*rounds, strict=True), strict=True))
        for name, samples in stops.items():
            median = statistics.median(samples)
            ratio = median / statistics.median(stops["SQLite"])
            print(f"Stop on {name}: median {median:.0f} ms, worst {max(samples):.0f} ms, {ratio:.1f}× SQLite")
        for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP):
            worst = max([await shared.handover_seconds(ending) for _ in range(HANDOVERS)])
            print(f"Handover after {ending.name}: at worst {worst:.1f} s")


if __name__ == "__main__":
    with Postgres() as server:
        asyncio.run(main(server))
