"""Runs daemons as root, in namespaces and a cgroup that vanish with everything in them."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CACHE = Path(
    os.environ.get("SHELLHAND_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "shellhand")
)

# This script stays outside the namespaces to clean up, which it does even when the tests are killed.
OUTSIDE = r"""
name=$1 data=$2 sockets=$3; shift 3
cgroups=()
while IFS=: read -r _ controllers own; do
  if [[ $controllers ]]; then
    cgroups+=("/sys/fs/cgroup/${controllers#name=}$own/$name") # It is below ours, so our limits hold.
  elif [[ -e /sys/fs/cgroup/cgroup.procs ]]; then
    cgroups+=("/sys/fs/cgroup/$name") # In version 2, a cgroup with processes cannot hand controllers down.
  elif [[ -d /sys/fs/cgroup/unified ]]; then
    cgroups+=("/sys/fs/cgroup/unified$own/$name")
  fi
done </proc/self/cgroup
(
  set -e
  for cgroup in "${cgroups[@]}"; do
    mkdir "$cgroup"
    if [[ -e $cgroup/cgroup.clone_children && -e $cgroup/cpuset.cpus ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$cgroup/../$file" >"$cgroup/$file"; done
    fi
    echo $BASHPID >"$cgroup/cgroup.procs"
  done
  exec unshare --mount --pid --cgroup --uts --ipc --fork --kill-child --mount-proc "$@"
)
for cgroup in "${cgroups[@]}"; do
  for _ in {1..50}; do # A cgroup stays busy for a moment after its last process.
    [[ -d $cgroup ]] || break
    find "$cgroup" -depth -type d -delete || sleep 0.1
  done
done
rm -rf --one-file-system "$data" "$sockets"
"""

# This script is process 1. It runs each line of its input, and when the input ends the kernel kills the rest.
INSIDE = r"""
set -e
mount --bind -o ro /proc/sys /proc/sys
# Engines write to these whatever their options say.
for path in /run /var/lib /var/log /etc/docker; do [[ ! -d $path ]] || mount -t tmpfs tmpfs $path; done

# Mounted afresh, the hierarchies have our cgroup as their root.
hierarchies=$(findmnt -Rrn -o TARGET,FSTYPE,FS-OPTIONS /sys/fs/cgroup | sed 's/,release_agent=[^,]*//')
while read -r path type options; do
  [[ $type == cgroup* ]] || continue
  umount "$path"
  mount -t "$type" -o "$options" "$type" "$path"
done <<<"$hierarchies"
if cd /sys/fs/cgroup && [[ -e cgroup.procs ]]; then
  mkdir daemons
  echo 1 >daemons/cgroup.procs
  for controller in $(<cgroup.controllers); do echo "+$controller" >cgroup.subtree_control; done
fi
cd /
mount --make-rshared /

set +e
while read -r line; do eval "$line"; done
"""


class EngineError(RuntimeError):
    pass


def run(*command: str | Path, stdin: str | None = None, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, input=stdin or "", env=env, capture_output=True, text=True, timeout=300)
    if done.returncode:
        raise EngineError(f"{shlex.join(map(str, command))} exited with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


class Enclosure:
    """Logs are left in `folder`. `data` and `sockets` are removed on exit."""

    def __init__(self, folder: Path, *, own_network: bool) -> None:
        self.folder = folder.resolve()
        self.data = self.folder / "data"
        self._options = ["--net"] if own_network else []

    def __enter__(self) -> Self:
        self.data.mkdir(mode=0o700, parents=True)
        self.sockets = Path(tempfile.mkdtemp(prefix="shellhand-engine-", dir="/tmp"))  # A socket's path must be short.
        outside = ["bash", "-c", OUTSIDE, "enclosure", self.sockets.name, self.data, self.sockets]
        with (self.folder / "enclosure.log").open("w") as log:
            self._process = subprocess.Popen(
                [*AS_ROOT, "env", "-i", f"PATH={PATH}", *outside, *self._options, "bash", "-c", INSIDE],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                process_group=0,  # Ctrl-C must not interrupt the tidying.
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate(timeout=120)

    def start(self, name: str, *command: str | Path) -> None:
        log, ended = (shlex.quote(str(path)) for path in (self.folder / f"{name}.log", self.data / f"{name}.ended"))
        self._send(f"{{ {shlex.join(map(str, command))}; touch {ended}; }} </dev/null &>{log} &")

    def bind(self, source: Path, target: str) -> None:
        """Daemons started from now on see `source` at `target`."""
        self.execute("mount", "--bind", "-o", "X-mount.mkdir", str(source), target)

    def execute(self, *command: str) -> None:
        """The command runs before any daemon that is started later. If it fails, the enclosure ends."""
        self._send(f"{shlex.join(command)} || exit")

    def wait_for(self, name: str, ready: Callable[[], object], seconds: float = 90) -> None:
        """Waits until `ready`, which depends on the daemon `name`, returns something true."""
        deadline, last = time.monotonic() + seconds, ""
        while time.monotonic() < deadline:
            if self._process.poll() is not None:
                raise self._failure("enclosure", "ended")
            for ended in self.data.glob("*.ended"):
                raise self._failure(ended.stem, "ended")
            try:
                if ready():
                    return
            except EngineError as error:
                last = f" ({error})"
            time.sleep(0.25)
        raise self._failure(name, f"was not ready in {seconds} s{last}")

    def _send(self, line: str) -> None:
        with suppress(BrokenPipeError):  # `wait_for` says why.
            self._process.stdin.write(f"{line}\n".encode())

    def _failure(self, name: str, what: str) -> EngineError:
        log = self.folder / f"{name}.log"
        tail = log.read_text(errors="replace").splitlines()[-25:]
        return EngineError("\n".join([f"{name} {what}. The end of {log}:", *tail]))
