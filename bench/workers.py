"""On PostgreSQL: what a second worker adds, and how soon a stop or a lost worker's thread reaches a worker.

Usage: .venv/bin/python -m bench.workers [--against COMMIT]... [rate] [stop] [handover]
"""

import argparse
import asyncio
import signal
import statistics
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from functools import partial

from bench.rig import SHELLHAND, Bot, Task, install, milliseconds_to_die, print_table, rig
from tests.engines.postgres import Postgres

STOPS, HANDOVERS = 21, 3
THREADS, CHANNELS, STEPS, ROUNDS = 20, 5, 10, 3
SLOW_COMMIT_MILLISECONDS = 10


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
    start = time.perf_counter()
    await asyncio.gather(*(task.steps_in_a_row(STEPS) for task in tasks))
    return len(tasks) * STEPS / (time.perf_counter() - start)


async def rate(postgres: Postgres, against: list[str]) -> None:
    """The model answers at once. The bots take turns, each after the last has posted all.

    Where one worker keeps every core busy, a second can add nothing. So some rows have commits that take as long as
    with a standby in another region.
    """
    slow = f"options=-c%20commit_siblings%3D0%20-c%20commit_delay%3D{SLOW_COMMIT_MILLISECONDS * 1000}"
    rows = {f"{commit}, one worker": (install(commit), 1, "") for commit in against}
    for suffix, option in {"": "", f", commits of {SLOW_COMMIT_MILLISECONDS} ms": slow}.items():
        rows |= {f"one worker{suffix}": (SHELLHAND, 1, option), f"two workers{suffix}": (SHELLHAND, 2, option)}
    async with AsyncExitStack() as stack:
        crowds = {}
        for name, (program, workers, option) in rows.items():
            bot = await stack.enter_async_context(rig(program, DATABASE_URL=postgres.new_database()))
            await stack.enter_async_context(bot.process())
            bot.variables["DATABASE_URL"] += f"&{option}" if option else ""
            for _ in range(workers):
                await stack.enter_async_context(bot.process("worker"))
            crowds[name] = (bot, [await bot.task(f"C{number % CHANNELS}") for number in range(THREADS)])
        rates = defaultdict(list)
        for _ in range(ROUNDS + 1):
            for name, (bot, tasks) in crowds.items():
                rates[name].append(await steps_a_second(tasks))
                await bot.until_posted(tasks)
    print(f"\n{THREADS} threads on PostgreSQL{'':20} {'steps/s':>10}")
    for name, each in rates.items():
        print(f"  {name:42} {statistics.median(each[1:]):10.1f}")  # The first round starts the sandboxes.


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", action="append", default=[], metavar="COMMIT")
    parser.add_argument("parts", nargs="*", choices=[[], "rate", "stop", "handover"], metavar="PART")
    arguments = parser.parse_args()
    parts = {"rate": partial(rate, against=arguments.against), "stop": stop, "handover": handover}
    with Postgres(fsync=True) as server:
        for part in arguments.parts or parts:
            asyncio.run(parts[part](server))
