"""Usage: drop_root.py UID FOLDER... -- COMMAND...

Runs the command as UID, with the folders at /tmp/0, /tmp/1 and so on. That user could not reach them where
they are, under root's home. The mounts are private to the command.
"""

import ctypes
import os
import sys

_CLONE_NEWNS = 0x20000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_PRIVATE = 0x40000
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        sys.exit(f"root may not make a mount namespace here: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, kind: str, flags: int) -> None:
    _check(_libc.mount(source.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), None))


def main(arguments: list[str]) -> None:
    split = arguments.index("--")
    uid = int(arguments[0])
    folders = arguments[1:split]
    command = arguments[split + 1 :]
    _check(_libc.unshare(_CLONE_NEWNS))
    _mount("none", "/", "", _MS_REC | _MS_PRIVATE)
    # The folders may be under /tmp, so they are opened before it is covered.
    handles = [os.open(folder, os.O_PATH) for folder in folders]
    _mount("tmpfs", "/tmp", "tmpfs", 0)
    for index, handle in enumerate(handles):
        os.mkdir(f"/tmp/{index}")
        _mount(f"/proc/self/fd/{handle}", f"/tmp/{index}", "", _MS_BIND)
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)
    os.execve(command[0], command, {})


if __name__ == "__main__":
    main(sys.argv[1:])
