"""Writes a file, or one piece of it, byte for byte."""

from __future__ import annotations

import base64
import difflib
import errno
import os
import shutil
from pathlib import Path
from typing import Any

from . import ownership
from .state import State
from .threads import folder_of

_MOST_BYTES = 20_000_000
_MOST_COMPARED_LINES = 3000  # difflib is quadratic.
_DIFF_LINES, _DIFF_COLUMNS = 200, 300


class _RefusedError(Exception):
    pass


def change_file(
    state: State, thread: str, task: str, action: str, path: str, old: str | None, new: str
) -> dict[str, Any]:
    with state.locked():
        if not state.is_stopped(task) and state.take_receipt(action):
            target = Path(os.path.realpath(os.path.join(folder_of(state, thread), os.path.expanduser(path))))
            try:
                with ownership.changing(state, thread, str(target)):
                    result = _change(target, base64.b64decode(old) if old else None, base64.b64decode(new))
            except (_RefusedError, OSError) as error:
                result = {"ok": False, "status": f"not changed: {error}"}
            state.write(f"{action}/result", result)
        unknown = "interrupted, so its outcome is unknown" if state.find(action) else "stopped"
        return dict(state.read(f"{action}/result") or {"ok": False, "status": unknown})


def _change(target: Path, old: bytes | None, new: bytes) -> dict[str, Any]:
    is_new = not target.exists()
    if is_new and old:
        raise _RefusedError(f"there is no {target}. write_file makes one")
    if not is_new and not target.is_file():
        raise _RefusedError(f"{target} is not a file")
    if not is_new and target.stat().st_size > _MOST_BYTES:
        raise _RefusedError(f"{target} is larger than {_MOST_BYTES // 10**6} MB. Use a command")
    before = b"" if is_new else target.read_bytes()
    after = _replaced(before, old, new) if old else new
    _save(target, after)
    verb = "created" if is_new else "changed" if after != before else "no change to"
    return {"ok": True, "status": f"{verb} {target}, {len(after):,} bytes", "diff": _diff(before, after)}


def _replaced(data: bytes, old: bytes, new: bytes) -> bytes:
    first = data.find(old)
    if first < 0:
        is_near = b"".join(old.split()) in b"".join(data.split())
        hint = "; its lines end in \\r\\n" if b"\r\n" in data and b"\r\n" not in old and b"\n" in old else ""
        near = f", though it is with other whitespace{hint}" if is_near else ""
        if b"[secret]" in old and b"[secret]" not in data:
            raise _RefusedError("[secret] stands for a hidden value, and is not in the file. Edit around it")
        raise _RefusedError(f"`old` was not found in the file{near}. Read the file, and copy the text exactly")
    second = data.find(old, first + 1)
    if second >= 0:
        one, two = (data.count(b"\n", 0, place) + 1 for place in (first, second))
        times = f"{max(data.count(old), 2)} times, first on lines {one} and {two}"
        raise _RefusedError(f"`old` is ambiguous: it is in the file {times}. Include more of the text around it")
    return data.replace(old, new)


def _save(target: Path, data: bytes) -> None:
    """All or nothing, so that a full disk can't empty it; in place where a new file would not be the same file."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        found = target.stat()
        is_ours = (found.st_uid, found.st_gid) == (os.getuid(), os.getgid()) and os.access(target, os.W_OK)
        if not is_ours or found.st_nlink > 1 or not os.access(target.parent, os.W_OK):
            target.write_bytes(data)
            return
    draft = target.with_name(f".shellhand-{os.getpid()}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        draft.write_bytes(data)
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        if error.errno not in (errno.EBUSY, errno.ENOENT):  # A mounted file, or one in /proc.
            raise
        target.write_bytes(data)


def _diff(before: bytes, after: bytes) -> str:
    old, new = ([line.decode(errors="replace") for line in data.splitlines()] for data in (before, after))
    start = max(_lines_alike(old, new) - 3, 0)
    end = max(_lines_alike(old[start + 3 :][::-1], new[start + 3 :][::-1]) - 3, 0)
    old, new = (lines[start : len(lines) - end][:_MOST_COMPARED_LINES] for lines in (old, new))
    lines = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes():
        lines.append(f"@@ line {start + group[0][3] + 1} @@")
        for kind, old_start, old_end, new_start, new_end in group:
            lines += [(" " if kind == "equal" else "-") + line for line in old[old_start:old_end]]
            lines += ["+" + line for line in new[new_start:new_end] if kind != "equal"]
    rest = ["… and more"] if len(lines) > _DIFF_LINES else []
    return "\n".join([line[:_DIFF_COLUMNS] + "…" * (len(line) > _DIFF_COLUMNS) for line in lines[:_DIFF_LINES]] + rest)


def _lines_alike(one: list[str], other: list[str]) -> int:
    return next((index for index, (a, b) in enumerate(zip(one, other)) if a != b), min(len(one), len(other)))
