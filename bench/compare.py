"""The checkout beside other commits, interleaved in one run.

Usage: .venv/bin/python -m bench.compare [--against COMMIT]... [step] [stop] [start] [thread] [crowd]
"""

import argparse
import asyncio
import statistics
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from bench.rig import (
    QUIET_SECONDS,
    SHELLHAND,
    Bot,
    install,
    milliseconds_to_die,
    peak_megabytes,
    print_table,
    processor_seconds,
    rig,
)
from bench.scale import CHANNELS, ROUNDS, STARTS, compare_steps, is_posted_whole
from tests.support import Sleep

CHECKOUT = "the checkout"
STOPS = 15
LONG_THREAD = 2000
CROWD, CROWD_ROUNDS, CROWD_STEPS = 200, 2, 4

Programs = dict[str, Path]


@asynccontextmanager
async def serving(programs: Programs) -> AsyncIterator[tuple[dict[str, Bot], dict[str, int]]]:
    """Yields a running bot for each program, and its process id."""
    async with AsyncExitStack() as stack:
        bots = {name: await stack.enter_async_context(rig(program)) for name, program in programs.items()}
        pids = {name: (await stack.enter_async_context(bot.process())).pid for name, bot in bots.items()}
        yield bots, pids


async def step(programs: Programs) -> None:
    async with serving(programs) as (bots, pids), bots[CHECKOUT].bare_ssh() as ssh:
        tasks = {name: await bot.task() for name, bot in bots.items()}
        for task in tasks.values():
            await task.step("true")
        before = {name: processor_seconds(pid) for name, pid in pids.items()}
        times = defaultdict(list)
        for _ in range(ROUNDS):
            await asyncio.sleep(QUIET_SECONDS)
            start = time.perf_counter()
            await ssh.run("echo hi")
            times["bare conn.run"].append((time.perf_counter() - start) * 1000)
            for name, task in tasks.items():
                await asyncio.sleep(QUIET_SECONDS)
                times[name].append(await task.step("echo hi"))
        print_table(f"An `echo hi` step, {ROUNDS} rounds", times)
        for name, pid in pids.items():
            each = (processor_seconds(pid) - before[name]) * 1000 / ROUNDS
            print(f"  {name}: {each:.1f} ms of the bot's processor time a step, its posts included")


async def stop(programs: Programs) -> None:
    async with serving(programs) as (bots, _), bots[CHECKOUT].bare_ssh() as ssh:
        times = defaultdict(list)
        for _ in range(STOPS):
            pid = (await ssh.run(f"{(sleep := Sleep())} >/dev/null 2>&1 & echo $!")).stdout
            await sleep.started()
            times["bare kill over SSH"].append(await milliseconds_to_die(sleep, ssh.run(f"kill -9 {pid!s}")))
            for name, bot in bots.items():
                task, sleep = await bot.sleeper()
                times[name].append(await milliseconds_to_die(sleep, bot.slack.say("!stop", thread=task.question)))
                await bot.slack.outcome(task.question)
        print_table(f"A stop, {STOPS} rounds", times)


async def start(programs: Programs) -> None:
    async with AsyncExitStack() as stack:
        bots = {name: await stack.enter_async_context(rig(program)) for name, program in programs.items()}
        times = defaultdict(list)
        first_requests = defaultdict(list)
        for _ in range(STARTS + 1):
            for name, bot in bots.items():
                began = time.perf_counter()
                async with bot.process():
                    times[name].append((time.perf_counter() - began) * 1000)
                    task = await bot.task()
                    first_requests[name].append((time.perf_counter() - began) * 1000)
                    await task.finish()
        # The first start also makes the database.
        print_table("`serve` from start to ready", {name: taken[1:] for name, taken in times.items()})
        print_table("And on to a task's first request", {name: taken[1:] for name, taken in first_requests.items()})


async def thread(programs: Programs) -> None:
    for name, program in programs.items():
        async with rig(program) as bot, bot.process():
            tasks = {}
            for middle in (50, LONG_THREAD):
                tasks[f"around step {middle}"] = task = await bot.task()
                await task.steps_in_a_row(middle - ROUNDS // 2)
            await asyncio.sleep(2)
            await compare_steps(f"A step of {name}", tasks)


async def crowd(programs: Programs) -> None:
    """The bots take turns, since each alone keeps the machine busy. A step counts once it has been posted."""
    rates = defaultdict(list)
    lost: dict[str, int] = defaultdict(int)
    async with serving(programs) as (bots, pids):
        for _ in range(CROWD_ROUNDS):
            for name, bot in bots.items():
                rate, not_posted = await run_crowd(bot)
                rates[name].append(rate)
                lost[name] += not_posted
        print(f"\n{CROWD} threads at once{'':26} {'steps/s':>10} {'× first':>8} {'peak MB':>8} {'lost':>5}")
        baseline = statistics.mean(next(iter(rates.values())))
        for name, pid in pids.items():
            rate = statistics.mean(rates[name])
            print(f"  {name:42} {rate:10.1f} {rate / baseline:8.2f} {peak_megabytes(pid):8.0f} {lost[name]:5}")


async def run_crowd(bot: Bot) -> tuple[float, int]:
    """Returns the steps a second, and the number of threads that were not posted whole."""
    tasks = [await bot.task(f"C{number % CHANNELS}") for number in range(CROWD)]
    await asyncio.gather(*(task.steps_in_a_row(2) for task in tasks))  # Their sandboxes start here.
    await bot.until_posted(tasks)
    began = time.perf_counter()
    await asyncio.gather(*(task.steps_in_a_row(CROWD_STEPS) for task in tasks))
    await bot.until_posted(tasks)
    rate = CROWD * CROWD_STEPS / (time.perf_counter() - began)
    await asyncio.gather(*(task.finish() for task in tasks))
    return rate, sum(not is_posted_whole(bot, task) for task in tasks)


PARTS = {part.__name__: part for part in (step, stop, start, thread, crowd)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", action="append", default=[], metavar="COMMIT")
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS], metavar="PART")
    arguments = parser.parse_args()
    chosen = {commit: install(commit) for commit in arguments.against} | {CHECKOUT: SHELLHAND}
    for part in arguments.parts or PARTS:
        asyncio.run(PARTS[part](chosen))
