"""Writes a file, or replaces one piece of it, byte for byte."""

from __future__ import annotations

import difflib
import errno
import os
import shutil
from pathlib import Path

from . import ownership, wire
from .messages import ChangeFileRequest, FileChange
from .state import State
from .threads import folder_of

_MAX_FILE_BYTES = 20_000_000
_MAX_COMPARED_LINES = 3000  # difflib is quadratic.
_MAX_DIFF_LINES = 200
_MAX_DIFF_COLUMNS = 300
_CONTEXT_LINES = 3


class _RefusedError(Exception):
    """The change can't be made as asked. The message tells the model why."""


def change_file(state: State, request: ChangeFileRequest) -> FileChange:
    """Makes the change unless it has been tried before, and returns its outcome either way."""
    result_name = f"{request.action}/result"
    with state.locked():
        if not state.is_stopped(request.task) and state.take_receipt(request.action):
            state.write(result_name, wire.encode(_try_change(state, request)))
        stored = state.read(result_name)
        if stored:
            return wire.decode(FileChange, stored)
        if state.find(request.action):
            return FileChange(ok=False, status="interrupted, so its outcome is unknown")
        return FileChange(ok=False, status="stopped")


def _try_change(state: State, request: ChangeFileRequest) -> FileChange:
    path = os.path.join(folder_of(state, request.thread), os.path.expanduser(request.path))
    real_path = os.path.realpath(path)
    try:
        with ownership.editing(state, request.thread, real_path):
            return _change(Path(real_path), request.old, request.new)
    except (_RefusedError, OSError) as error:
        return FileChange(ok=False, status=f"not changed: {error}")


def _change(target: Path, old: bytes | None, new: bytes) -> FileChange:
    is_new = not target.exists()
    if is_new and old:
        raise _RefusedError(f"there is no {target}. write_file makes one")
    before = b"" if is_new else _read(target)
    after = _replace_once(before, old, new) if old else new
    _save(target, after)
    if is_new:
        outcome = "created"
    elif after != before:
        outcome = "changed"
    else:
        outcome = "no change to"
    return FileChange(ok=True, status=f"{outcome} {target}, {len(after):,} bytes", diff=_diff(before, after))


def _read(target: Path) -> bytes:
    if not target.is_file():
        raise _RefusedError(f"{target} is not a file")
    if target.stat().st_size > _MAX_FILE_BYTES:
        raise _RefusedError(f"{target} is larger than {_MAX_FILE_BYTES // 10**6} MB. Use a command")
    return target.read_bytes()


def _replace_once(data: bytes, old: bytes, new: bytes) -> bytes:
    first = data.find(old)
    if first < 0:
        raise _RefusedError(_explain_no_match(data, old))
    second = data.find(old, first + 1)
    if second >= 0:
        count = max(data.count(old), 2)  # `count` misses matches that overlap.
        first_line = data.count(b"\n", 0, first) + 1
        second_line = data.count(b"\n", 0, second) + 1
        raise _RefusedError(
            f"`old` is ambiguous: it is in the file {count} times, first on lines {first_line} and {second_line}. "
            "Include more of the text around it"
        )
    return data.replace(old, new)


def _explain_no_match(data: bytes, old: bytes) -> str:
    if b"[secret]" in old and b"[secret]" not in data:
        return "[secret] stands for a hidden value, and is not in the file. Edit around it"
    hint = ""
    if b"".join(old.split()) in b"".join(data.split()):
        hint = ", though it is with other whitespace"
        if b"\r\n" in data and b"\r\n" not in old and b"\n" in old:
            hint += "; its lines end in \\r\\n"
    return f"`old` was not found in the file{hint}. Read the file, and copy the text exactly"


def _save(target: Path, data: bytes) -> None:
    """Replaces the file atomically where that is possible, so that a full disk can't leave it empty."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists() and not _can_replace(target):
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
        if error.errno not in (errno.EBUSY, errno.ENOENT):  # These come from a mounted file, and from /proc.
            raise
        target.write_bytes(data)


def _can_replace(target: Path) -> bool:
    """Returns whether a new file can take this file's place without changing its owner, rights or hard links."""
    info = target.stat()
    is_ours = info.st_uid == os.getuid() and info.st_gid == os.getgid()
    is_writable = os.access(target, os.W_OK) and os.access(target.parent, os.W_OK)
    return is_ours and is_writable and info.st_nlink <= 1


def _diff(before: bytes, after: bytes) -> str:
    lines = _diff_lines(_decode_lines(before), _decode_lines(after))
    shown = [_shorten(line) for line in lines[:_MAX_DIFF_LINES]]
    if len(lines) > _MAX_DIFF_LINES:
        shown.append("… and more")
    return "\n".join(shown)


def _diff_lines(old: list[str], new: list[str]) -> list[str]:
    # Only the part that differs goes to difflib, with some context on each side.
    start = max(_common_prefix_length(old, new) - _CONTEXT_LINES, 0)
    old_rest = old[start + _CONTEXT_LINES :]
    new_rest = new[start + _CONTEXT_LINES :]
    skipped_at_end = max(_common_prefix_length(old_rest[::-1], new_rest[::-1]) - _CONTEXT_LINES, 0)
    old = old[start : len(old) - skipped_at_end][:_MAX_COMPARED_LINES]
    new = new[start : len(new) - skipped_at_end][:_MAX_COMPARED_LINES]

    lines = []
    for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        _, _, _, hunk_start, _ = hunk[0]
        lines.append(f"@@ line {start + hunk_start + 1} @@")
        for kind, old_start, old_end, new_start, new_end in hunk:
            if kind == "equal":
                lines += [f" {line}" for line in old[old_start:old_end]]
            else:
                lines += [f"-{line}" for line in old[old_start:old_end]]
                lines += [f"+{line}" for line in new[new_start:new_end]]
    return lines


def _decode_lines(data: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in data.splitlines()]


def _shorten(line: str) -> str:
    return line[:_MAX_DIFF_COLUMNS] + "…" if len(line) > _MAX_DIFF_COLUMNS else line


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    for index, (old_line, new_line) in enumerate(zip(old, new)):
        if old_line != new_line:
            return index
    return min(len(old), len(new))
