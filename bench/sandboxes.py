"""How soon a stopped local sandbox gives its first output, and what an idle one costs.

Usage: .venv/bin/python -m bench.sandboxes

The baselines, in the same run, are the same command in a running sandbox over a new connection, and a bare Python.
"""

import asyncio
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from core.ports.sandbox import ActionId, Sandbox, TaskId
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.pool import SandboxPool
from sandboxes.providers.base import ProviderContext
from sandboxes.providers.local.image import ensure_image
from sandboxes.providers.local.provider import LocalProvider
from tests.support import shared_variables

ROUNDS, SANDBOXES = 21, 20
CHANNELS = Channels.parse('[defaults]\nsandbox = "local"')


def action() -> ActionId:
    return ActionId(TaskId(secrets.token_hex(4), 1), 1)


async def milliseconds_to_output(sandbox: Sandbox) -> float:
    start = time.perf_counter()
    await sandbox.connect()
    assert (await sandbox.run(action(), "echo hi", 10)).head == "hi\n"
    return (time.perf_counter() - start) * 1000


async def starts(settings: Settings, provider: LocalProvider) -> None:
    times: dict[str, list[float]] = {"new": [], "stopped": [], "running": []}
    for _ in range(ROUNDS):
        for state, prepare in (("new", provider.remove), ("stopped", provider.stop), ("running", provider.is_running)):
            await prepare()
            pool = SandboxPool(settings, CHANNELS)
            times[state].append(await milliseconds_to_output(pool.get("console:0")))
            await pool.close()
    print(f"{'First output':28} {'median ms':>10} {'worst ms':>10} {'× running':>10}")
    for state, samples in times.items():
        median = statistics.median(samples)
        print(f"{state:28} {median:10.0f} {max(samples):10.0f} {median / statistics.median(times['running']):10.1f}")


def processes() -> set[str]:
    return set(filter(str.isdigit, os.listdir("/proc")))


def megabytes(pids: set[str]) -> float:
    """Their proportional set size: a page that several share is split between them."""
    total = 0
    for pid in pids:
        with suppress(OSError, IndexError):
            total += int(Path("/proc", pid, "smaps_rollup").read_text().partition("\nPss:")[2].split()[0])
    return total * 1024 / 10**6


async def memory(settings: Settings) -> None:
    before, pool = processes(), SandboxPool(settings, CHANNELS)
    sandboxes = [pool.get(f"console:{number}") for number in range(SANDBOXES)]

    async def each_costs() -> float:
        await asyncio.sleep(2)
        return megabytes(processes() - before) / SANDBOXES

    for sandbox in sandboxes:
        await milliseconds_to_output(sandbox)
        await sandbox.keys(action(), b"", 0)
    costs = {"just used": await each_costs()}
    await asyncio.sleep(sandboxes[0].provider.linger_seconds or 0)
    costs["idle for a minute"] = await each_costs()
    await pool.close()

    before, bare = processes(), [sys.executable, "-IS", "-c", "import time; time.sleep(3)"]
    pythons = [await asyncio.create_subprocess_exec(*bare, stdin=subprocess.DEVNULL) for _ in range(SANDBOXES)]
    baseline = await each_costs()
    await asyncio.gather(*(python.wait() for python in pythons))
    print(f"\n{f'Each of {SANDBOXES}, with a terminal':28} {'MB':>10} {'× Python':>10}")
    for state, cost in costs.items():
        print(f"{state:28} {cost:10.1f} {cost / baseline:10.1f}")


async def main(home: str) -> None:
    settings = Settings.parse(shared_variables() | {"SHELLHAND_HOME": home})
    ensure_image(settings, report=lambda *_: None)
    providers = [LocalProvider(ProviderContext(f"console:{n}", CHANNELS, settings, print)) for n in range(SANDBOXES)]
    try:
        await starts(settings, providers[0])
        await providers[0].remove()
        await memory(settings)
    finally:
        await asyncio.gather(*(provider.remove() for provider in providers))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(folder))
