"""What a large database and many threads at once cost, and how quickly `--help` shows.

Usage: .venv/bin/python -m bench.scale [help] [database] [crowd]
"""

import argparse
import asyncio
import random
import sqlite3
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack, closing

from bench.rig import (
    QUIET_SECONDS,
    SHELLHAND,
    Bot,
    Task,
    milliseconds_to_die,
    peak_megabytes,
    print_table,
    rig,
    tells_of_a_wait,
)
from tests.support import Sleep, until

ROUNDS, STARTS = 41, 7
CHANNELS, CROWDS, CROWD_STEPS, CROWD_STOPS = 50, (1, 10, 50, 200), 10, 5


async def help_page() -> None:
    commands = {"python -c pass": [sys.executable, "-c", "pass"], "shellhand --help": [SHELLHAND, "--help"]}
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for name, command in commands.items():
            start = time.perf_counter()
            await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)
            times[name].append((time.perf_counter() - start) * 1000)
    print_table("Starting", times)


async def compare_steps(title: str, tasks: dict[str, Task]) -> None:
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for name, task in tasks.items():
            await asyncio.sleep(QUIET_SECONDS)
            times[name].append(await task.step("echo hi"))
    print_table(title, times)


async def fill(bot: Bot, events: int) -> None:
    """With copies of one real thread, a month old, spread over the channels."""
    async with bot.process():
        task = await bot.task()
        for _ in range(5):
            await task.step("ls -l /")
        await task.finish()
        await asyncio.sleep(1)
    with closing(sqlite3.connect(bot.folder / "shellhand.db")) as db, db:
        [(each,)] = db.execute("SELECT count(*) FROM events")
        db.execute("CREATE TEMP TABLE copies (n, name, place)")
        copies = ((n, f"{random.getrandbits(48):012x}", f"slack:C{n % CHANNELS}") for n in range(1, events // each))
        db.executemany("INSERT INTO copies VALUES (?, ?, ?)", copies)
        for table, columns in {
            "threads": "name, place, n, last_seq, driven_seq, delivered_seq, NULL, active_at - 30 * 86400, 0, NULL",
            "events": "name, seq, type, data",
            "inbox": "place, n, name, seq, n, stops",
            "posts": "name, seq, part, n || '.' || seq",
        }.items():
            db.execute(f"INSERT INTO {table} SELECT {columns} FROM copies, {table}")


async def large_database() -> None:
    async with AsyncExitStack() as stack:
        bots, starts = {}, defaultdict(list)
        for events in (100_000, 1_000_000):
            bots[f"{events:,} events"] = bot = await stack.enter_async_context(rig())
            await fill(bot, events)
        for _ in range(STARTS):
            for name, bot in bots.items():
                start = time.perf_counter()
                async with bot.process():
                    task = await bot.task()
                    starts[name].append((time.perf_counter() - start) * 1000)
                    await task.finish()
        print_table("From start to a new task's first request", starts)
        for bot in bots.values():
            await stack.enter_async_context(bot.process())
        await compare_steps("A step", {name: await bot.task() for name, bot in bots.items()})


async def work(task: Task) -> list[float]:
    await asyncio.sleep(random.random())
    times = []
    for _ in range(CROWD_STEPS):
        await asyncio.sleep(1)
        times.append(await task.step("echo hi"))
    return times


async def stop_meanwhile(bot: Bot, sleepers: list[tuple[Task, Sleep]], others: list[Task]) -> list[float]:
    """Each after all the others have begun one more step."""
    times = []
    for steps, (task, sleep) in enumerate(sleepers, 2):
        await until(lambda steps=steps: all(each.steps >= steps for each in others), 300)
        times.append(await milliseconds_to_die(sleep, bot.slack.say("!stop", thread=task.question)))
    return times


async def crowd() -> None:
    async with rig() as bot, bot.process() as process:
        for number in range(CHANNELS):  # Their sandboxes start here.
            await (task := await bot.task(f"C{number}")).step("true")
            await task.finish()
        bot.slack.burst = 20  # As Slack limits a channel.
        print("\nThreads  steps/s  median ms   p99 ms  × alone  peak MB  lost  stop ms  worst stop")
        alone = None
        for threads in CROWDS:
            tasks = [await bot.task(f"C{number % CHANNELS}") for number in range(threads)]
            sleepers = [await bot.sleeper() for _ in range(CROWD_STOPS)]
            start = time.perf_counter()
            stops, *steps = await asyncio.gather(stop_meanwhile(bot, sleepers, tasks), *map(work, tasks))
            times = [each for some in steps for each in some]
            rate = len(times) / (time.perf_counter() - start)
            await asyncio.gather(*(task.finish() for task in tasks))
            lost = sum(not is_posted_whole(bot, task) for task in tasks)
            median, p99 = statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[-1]
            alone = alone or median
            peak = peak_megabytes(process.pid)
            print(f"{threads:7} {rate:8.0f} {median:10.0f} {p99:8.0f} {p99 / alone:8.1f} {peak:8.0f} {lost:5}", end="")
            print(f" {statistics.median(stops):8.0f} {max(stops):11.0f}", flush=True)


def is_posted_whole(bot: Bot, task: Task) -> bool:
    *steps, answer = (reply.shown for reply in bot.slack.replies(task.question) if not tells_of_a_wait(reply))
    are_in_order = all(f"echo hi # {number}" in step for number, step in enumerate(steps, 1))
    return are_in_order and len(steps) == task.steps and "finished" in answer


PARTS = {"help": help_page, "database": large_database, "crowd": crowd}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS], metavar="PART")
    random.seed(1)
    for part in parser.parse_args().parts or PARTS:
        asyncio.run(PARTS[part]())
