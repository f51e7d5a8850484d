"""Replaces text that was copied from a command's output, where CRLF and LF look the same."""

from __future__ import annotations

import re
from itertools import chain, repeat
from typing import Sequence

_LINE_END = re.compile(rb"\r?\n")


def as_shown(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def replace(data: bytes, shown_start: int, old: bytes, new: bytes) -> bytes:
    """Replaces `old`, which is at this offset in `as_shown(data)`. Each new line ends as the file's do there."""
    if b"\r" not in new:  # Lines that stay are left alone, since their ends may differ from one another.
        kept_before = common_prefix_length(old, new)
        kept_after = common_prefix_length(old[kept_before:][::-1], new[kept_before:][::-1])
        shown_start += kept_before
        old = old[kept_before : len(old) - kept_after]
        new = new[kept_before : len(new) - kept_after]
    start = _real_offset(data, shown_start)
    end = _real_offset(data, shown_start + len(old))
    if b"\r" not in new:
        line_ends = chain(_LINE_END.findall(data, start, end), repeat(_line_end_near(data, end)))
        new = re.sub(b"\n", lambda _: next(line_ends), new)
    return data[:start] + new + data[end:]


def common_prefix_length(first: Sequence[object], second: Sequence[object]) -> int:
    differences = (index for index, (one, other) in enumerate(zip(first, second)) if one != other)
    return next(differences, min(len(first), len(second)))


def _real_offset(data: bytes, shown_offset: int) -> int:
    offset = shown_offset
    for line_end in re.finditer(b"\r\n", data):
        if line_end.start() >= offset:
            break
        offset += 1
    return offset


def _line_end_near(data: bytes, offset: int) -> bytes:
    """Returns the end of the line at this offset. If that is a last line with no end, the one before it counts."""
    line_feed = data.find(b"\n", offset)
    if line_feed < 0:
        line_feed = data.rfind(b"\n")
    return b"\r\n" if data.endswith(b"\r\n", 0, line_feed + 1) else b"\n"
