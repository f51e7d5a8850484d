"""Asks the 20 everyday questions of everyday.toml, each in a fresh local sandbox, and reports how many were solved.

Usage: .venv/bin/python -m bench.everyday [--gguf FILE]

The model is the one that the settings name.
"""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
import tomllib
from pathlib import Path

from bench.tasks import Solver, Task, bash, shellhand_solver, wire
from core.ports.sandbox import Sandbox

REQUESTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["requests"]


async def attempt(solve: Solver, request: dict[str, str], channel: str, sandbox: Sandbox) -> tuple[bool, float]:
    """Returns whether it was solved, and the seconds that it took."""
    assert (await bash(sandbox, request["init"])).status == 0
    start = time.perf_counter()
    outcome = await solve(Task(request["question"], init="", reference="", prelude="true"), channel, sandbox)
    seconds = time.perf_counter() - start
    if "check" in request:
        is_solved = bool(outcome.answer) and (await bash(sandbox, request["check"])).status == 0
    else:
        is_solved = re.search(request["answer"], outcome.answer) is not None
    print(f"{'solved' if is_solved else 'failed'} in {seconds:3.0f} s: {request['question']} {outcome}", flush=True)
    return is_solved, seconds


async def main(options: argparse.Namespace, home: Path) -> None:
    results = []
    async with wire(home, options.gguf).core() as core, shellhand_solver(core, options.verbose) as solve:
        for number, request in enumerate(REQUESTS):
            channel = f"console:{number}"
            sandbox = core.sandboxes.get(channel)
            try:
                results.append(await attempt(solve, request, channel, sandbox))
            finally:
                await sandbox.reset()
                await sandbox.close()
    solved, times = zip(*results, strict=True)
    print(f"solved {sum(solved)} of {len(solved)}")
    print(f"the first answer took {times[0]:.0f} s, and the median {statistics.median(times):.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gguf", type=Path, help="With no model set, run these weights as the small local model.")
    parser.add_argument("--verbose", action="store_true", help="Show shellhand's steps.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        asyncio.run(main(parser.parse_args(), Path(folder)))
