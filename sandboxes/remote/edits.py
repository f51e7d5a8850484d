"""Writes a file, or replaces one piece of it. The rest stays byte for byte."""

from __future__ import annotations

import codecs
import difflib
import errno
import os
import shutil
from pathlib import Path
from typing import Iterator

from . import line_ends, ownership, wire
from .messages import ChangeFileRequest, FileChange
from .state import State
from .threads import folder_of

_MAX_FILE_BYTES = 20_000_000
_MAX_COMPARED_LINES = 3000  # difflib is quadratic.
_MAX_DIFF_LINES = 200
_MAX_DIFF_COLUMNS = 300
_CONTEXT_LINES = 3
# The first mark of UTF-32 starts with that of UTF-16.
_WIDE_ENCODINGS = {
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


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
    status = "; ".join([f"{outcome} {target}, {len(after):,} bytes", *_unseen_changes(before, after, new)])
    return FileChange(ok=True, status=status, diff=_diff(before, after))


def _unseen_changes(before: bytes, after: bytes, new: bytes) -> Iterator[str]:
    """Yields what a diff does not show."""
    if b"\r\n" in before and b"\r\n" not in after and b"\n" in after:
        yield "its lines ended in CRLF, and now end in LF"
    if before.startswith(codecs.BOM_UTF8) and not after.startswith(codecs.BOM_UTF8):
        yield "its byte order mark is gone"
    if (new == after or not new.isascii()) and not _is_utf8(before):
        yield "it was not UTF-8, and the new text is"


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def _read(target: Path) -> bytes:
    if not target.is_file():
        raise _RefusedError(f"{target} is not a file")
    if target.stat().st_size > _MAX_FILE_BYTES:
        raise _RefusedError(f"{target} is larger than {_MAX_FILE_BYTES // 10**6} MB. Use a command")
    return target.read_bytes()


def _replace_once(data: bytes, old: bytes, new: bytes) -> bytes:
    for encoding, marks in _WIDE_ENCODINGS.items():
        if data.startswith(marks):
            raise _RefusedError(f"it is {encoding}. Convert it to UTF-8 with iconv, edit that, and convert it back")
    if b"\r" in old:  # Whoever spells a carriage return out means exactly these bytes.
        start = _find_once(data, old)
        return data[:start] + new + data[start + len(old) :]
    return line_ends.replace(data, _find_once(line_ends.as_shown(data), old), old, new)


def _find_once(data: bytes, old: bytes) -> int:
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
    return first


def _explain_no_match(data: bytes, old: bytes) -> str:
    if b"[secret]" in old and b"[secret]" not in data:
        return "[secret] stands for a hidden value, and is not in the file. Edit around it"
    if not old.isascii() and not _is_utf8(data):
        return "`old` was not found, and the file is not UTF-8. Edit around what is not ASCII, or convert it with iconv"
    hint = ", though it is with other whitespace" if b"".join(old.split()) in b"".join(data.split()) else ""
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
    start = max(line_ends.common_prefix_length(old, new) - _CONTEXT_LINES, 0)
    old_rest = old[start + _CONTEXT_LINES :]
    new_rest = new[start + _CONTEXT_LINES :]
    skipped_at_end = max(line_ends.common_prefix_length(old_rest[::-1], new_rest[::-1]) - _CONTEXT_LINES, 0)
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
