"""On PostgreSQL: what a second worker adds, and how soon a stop or a lost worker's thread reaches a worker.

Usage: .venv/bin/python -m bench.workers [rate] [stop] [handover]
"""

import argparse
import asyncio
import signal
import statistics
import time
from collections import defaultdict
from contextlib import AsyncExitStack

from bench.rig import Bot, Task, milliseconds_to_die, print_table, rig
from tests.engines.postgres import Postgres

STOPS, HANDOVERS = 21, 3
THREADS, CHANNELS, STEPS, ROUNDS = 40, 10, 10, 3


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


async def steps_a_second(tasks: list[Task]) -> float:
    async def work(task: Task) -> None:
        for _ in range(STEPS):
            await task.step("echo hi")

    start = time.perf_counter()
    await asyncio.gather(*map(work, tasks))
    return len(tasks) * STEPS / (time.perf_counter() - start)


async def rate(postgres: Postgres) -> None:
    """The model answers at once. The bots take turns, each after the last has posted all."""
    async with AsyncExitStack() as stack:
        crowds = {}
        for workers in (1, 2):
            bot = await stack.enter_async_context(rig(DATABASE_URL=postgres.new_database()))
            for role in ["serve", *["worker"] * workers]:
                await stack.enter_async_context(bot.process(role))
            crowds[workers] = (bot, [await bot.task(f"C{number % CHANNELS}") for number in range(THREADS)])
        rates = defaultdict(list)
        for _ in range(ROUNDS + 1):
            for workers, (bot, tasks) in crowds.items():
                rates[workers].append(await steps_a_second(tasks))
                await bot.until_posted(tasks)
    one, two = (statistics.median(each[1:]) for each in rates.values())  # The first round starts the sandboxes.
    print(f"\n{THREADS} threads: {one:.0f} steps a second with one worker, {two:.0f} with two ({two / one:.2f}×)")


async def stop(postgres: Postgres) -> None:
    """The baseline is the same stop on SQLite, in one process."""
    async with rig() as alone, rig(DATABASE_URL=postgres.new_database()) as shared, alone.process(), shared.process():
        async with shared.process("worker"), shared.process("worker"):
            rounds = [[await stop_milliseconds(bot) for bot in (alone, shared)] for _ in range(STOPS)]
        print_table("A stop", dict(zip(("SQLite", "PostgreSQL"), zip(*rounds, strict=True), strict=True)))


async def handover(postgres: Postgres) -> None:
    async with rig(DATABASE_URL=postgres.new_database()) as bot, bot.process():
        for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP):
            worst = max([await handover_seconds(bot, ending) for _ in range(HANDOVERS)])
            print(f"Handover after {ending.name}: at worst {worst:.1f} s")


PARTS = {part.__name__: part for part in (rate, stop, handover)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS], metavar="PART")
    with Postgres() as server:
        for part in parser.parse_args().parts or PARTS:
            asyncio.run(PARTS[part](server))
