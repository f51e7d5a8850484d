"""What `!undo` costs on a repository of 50,000 files, in a local sandbox. Usage: .venv/bin/python -m bench.undo

The baselines, in the same run, are git's own commands for the like job on the same files.
"""

import asyncio
import itertools
import statistics
import tempfile
import time
from collections.abc import Awaitable

from core.ports.sandbox import ActionId, Sandbox, TaskId
from core.ports.undo import Reach
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.pool import SandboxPool
from sandboxes.providers.local.image import ensure_image
from tests.support import shared_variables

ROUNDS, CHANGED = 5, 100
MAKE_FILES = """mkdir repo && cd repo && git init -q && python3 -c '
import os, random
random.seed(1)
for folder in range(500):
    os.mkdir(f"d{folder}")
    for file in range(100):
        open(f"d{folder}/f{file}", "w").write(random.randbytes(1000).hex())
'"""
_numbers = itertools.count(1)


async def seconds(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def run(sandbox: Sandbox, command: str) -> str:
    result = await sandbox.run(ActionId(TaskId("bench", 0), next(_numbers)), command, 600)
    assert result.status == 0, result
    return result.head


async def measure(sandbox: Sandbox) -> None:
    await run(sandbox, MAKE_FILES)
    first = TaskId("bench", next(_numbers))
    cold = await seconds(sandbox.keep_for_undo(first, Reach(), is_manual=False))
    await sandbox.seal_changes(first)
    adding = await seconds(run(sandbox, "git add -A"))
    rounds = [await one_task(sandbox) for _ in range(ROUNDS)]
    status, warm, later, sealing, undoing = map(statistics.median, zip(*rounds, strict=True))

    print(f"{'First write ever':32} {cold:8.3f} s {cold / adding:7.2f}× git add -A ({adding:.2f} s)")
    rows = {"First write of a later task": warm, "Each further write": later, "End of the task": sealing}
    for title, taken in (rows | {f"!undo of {CHANGED} files": undoing}).items():
        print(f"{title:32} {taken:8.3f} s {taken / status:7.2f}× git status ({status:.2f} s)")
    copies, git = (await run(sandbox, "du -sm ~/.local/state/shellhand/*/undo.db .git | cut -f1")).split()
    print(f"{'Disk':32} {copies:>8} MB {int(copies) / int(git):6.2f}× .git ({git} MB)")


async def one_task(sandbox: Sandbox) -> list[float]:
    task, undoing = TaskId("bench", next(_numbers)), TaskId("bench", next(_numbers))
    times = [await seconds(run(sandbox, "git status --short > /dev/null"))]
    times += [await seconds(sandbox.keep_for_undo(task, Reach(), is_manual=False)) for _ in range(2)]
    await run(sandbox, "for file in d7/*; do echo more >> $file; done")
    times.append(await seconds(sandbox.seal_changes(task)))
    start = time.perf_counter()
    report = await sandbox.undo(task, by=undoing)
    assert (report.restored.total, report.uncovered.total) == (CHANGED, 0), report
    return [*times, time.perf_counter() - start]


async def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        settings = Settings.parse(shared_variables() | {"SHELLHAND_HOME": home})
        ensure_image(settings, report=lambda *_: None)
        pool = SandboxPool(settings, Channels.parse('[defaults]\nsandbox = "local"'))
        sandbox = pool.get("console:bench")
        try:
            await measure(sandbox)
        finally:
            await sandbox.reset()
            await pool.close()


if __name__ == "__main__":
    asyncio.run(main())
