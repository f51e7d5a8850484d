"""On PostgreSQL: how soon a stop reaches its worker, and how soon a lost worker's thread goes on elsewhere.

Usage: .venv/bin/python -m bench.workers

The baseline, in the same run, is the same stop on SQLite, in one process.
"""

import asyncio
import signal
import time

from bench.rig import Bot, milliseconds_to_die, print_table, rig
from tests.engines.postgres import Postgres

STOPS, HANDOVERS = 21, 3


async def stop_milliseconds(bot: Bot) -> float:
    task, sleep = await bot.sleeper()
    taken = await milliseconds_to_die(sleep, bot.slack.say("!stop", thread=task.question))
    await bot.slack.outcome(task.question)
    return taken


async def handover_seconds(bot: Bot, ending: signal.Signals) -> float:
    """From the signal until the other worker has taken the command's result to the model."""
    async with bot.process("worker") as first:
        task, sleep = await bot.sleeper()
        async with bot.process("worker"):
            start = time.perf_counter()
            first.send_signal(ending)
            await asyncio.sleep(0.1)
            await sleep.end()
            taken = await task.await_request() - start
            await task.finish()
    return taken


async def main(postgres: Postgres) -> None:
    async with rig() as alone, rig(DATABASE_URL=postgres.new_database()) as shared, alone.process(), shared.process():
        async with shared.process("worker"), shared.process("worker"):
            rounds = [[await stop_milliseconds(bot) for bot in (alone, shared)] for _ in range(STOPS)]
        print_table("A stop", dict(zip(("SQLite", "PostgreSQL"), zip(*rounds, strict=True), strict=True)))
        for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP):
            worst = max([await handover_seconds(shared, ending) for _ in range(HANDOVERS)])
            print(f"Handover after {ending.name}: at worst {worst:.1f} s")


if __name__ == "__main__":
    with Postgres() as server:
        asyncio.run(main(server))
