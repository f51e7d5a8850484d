"""The limits that the kernel holds a local sandbox to. The watchdog enforces the rest."""

import math
import os
import resource
import zlib

from core.settings.channel_settings import ChannelSettings

_MB = 2**20
_MIN_DATA_MB = 4096  # Programs reserve much more memory than they use.
_NO_HARD_LIMIT = 2**62


def limiting_command(channel: str, rules: ChannelSettings) -> list[str]:
    """Returns the start of a command line, which runs the rest of the line under the channel's limits."""
    return [*_taskset_command(channel, rules), *_prlimit_command(rules)]


def _taskset_command(channel: str, rules: ChannelSettings) -> list[str]:
    """With no cgroup of its own, a sandbox can only be kept to whole cores. Each channel starts at another core."""
    if "cpus" not in rules.model_fields_set:
        return []
    cores = sorted(os.sched_getaffinity(0))
    first = zlib.crc32(channel.encode())
    chosen = {cores[(first + step) % len(cores)] for step in range(math.ceil(rules.cpus))}
    return ["/usr/bin/taskset", "--cpu-list", ",".join(map(str, chosen))]


def _prlimit_command(rules: ChannelSettings) -> list[str]:
    """These limits catch what is too quick for the watchdog."""
    return [
        "/usr/bin/prlimit",
        f"--nproc={_within_hard_limit(resource.RLIMIT_NPROC, rules.max_processes)}",
        f"--data={_within_hard_limit(resource.RLIMIT_DATA, max(rules.memory_mb, _MIN_DATA_MB) * _MB)}",
        f"--fsize={_within_hard_limit(resource.RLIMIT_FSIZE, rules.disk_mb * _MB)}",
        "--core=0",
    ]


def _within_hard_limit(kind: int, wanted: int) -> int:
    _, hard = resource.getrlimit(kind)
    return min(wanted, _NO_HARD_LIMIT if hard == resource.RLIM_INFINITY else hard)
