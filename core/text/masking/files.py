"""Masks the secrets in a shared file. Whatever the file's encoding, every other byte stays as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from core.text.masking.masker import MASK, Masker, mask_of_length

_BLOCK_BYTES = 2**20
_MARGIN_BYTES = 2**15  # A block is searched with this much on each side, so that no secret is split from its label.
_WIDE_ENCODINGS = {"utf-16-le": 2, "utf-16-be": 2, "utf-32-le": 4, "utf-32-be": 4}  # The values are bytes per unit.
_WIDE_LETTERS = re.compile(rb"\0(?:[!-~]\0{1,3}){4}")
_CONTROL_BYTES = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


@dataclass(frozen=True)
class _Patch:
    start: int
    end: int
    mask: bytes
    line: int


def mask_file(source: IO[bytes], target: IO[bytes], masker: Masker) -> list[int]:
    """Copies a file of any size, a block at a time. Returns the lines that were changed, counted from 1."""
    lines: set[int] = set()
    lines_before = 0
    written = 0  # This is an offset in the window.
    window = source.read(_BLOCK_BYTES)
    has_offsets = window.startswith(b"%PDF")  # A mask of another size would break such a file, or any binary one.
    while window:
        more = source.read(_BLOCK_BYTES)
        has_offsets = has_offsets or b"\0" in window
        end = len(window) - _MARGIN_BYTES if more else len(window)
        for patch in sorted(_find_patches(window, masker, has_offsets), key=lambda patch: patch.start):
            if written <= patch.start < end:
                target.write(window[written : patch.start] + patch.mask)
                lines.add(lines_before + patch.line)
                written = patch.end
        target.write(window[written:end])
        if not more:
            break
        dropped = end - _MARGIN_BYTES
        lines_before += window.count(b"\n", 0, dropped)
        written = max(written, end) - dropped
        window = window[dropped:] + more
    return sorted(lines)


def _find_patches(data: bytes, masker: Masker, has_offsets: bool) -> Iterator[_Patch]:
    has_nuls = b"\0" in data
    # Any encoding that agrees with ASCII reads as UTF-8, if the bytes that don't fit are carried along.
    yield from _find_patches_in_encoding(data, masker, "utf-8", "surrogateescape", keeps_size=has_offsets)
    if not has_nuls or not _WIDE_LETTERS.search(data):
        return
    for encoding, width in _WIDE_ENCODINGS.items():
        whole_characters = data[: len(data) - len(data) % width]
        try:
            yield from _find_patches_in_encoding(whole_characters, masker, encoding, "surrogatepass", keeps_size=False)
        except UnicodeDecodeError:
            continue


def _find_patches_in_encoding(
    data: bytes, masker: Masker, encoding: str, errors: str, *, keeps_size: bool
) -> Iterator[_Patch]:
    text = data.decode(encoding, errors)
    # In a program, `password: %s` is no secret, and a mask there would break it.
    is_binary = keeps_size and len(data.translate(None, _CONTROL_BYTES)) < len(data) * 0.98
    readable = text.replace("\0", " ")
    spans = masker.find_certain(readable) if is_binary else masker.find(readable)
    position = 0
    offset = 0
    line = 1
    for start, end in spans:
        offset += len(text[position:start].encode(encoding, errors))
        line += text.count("\n", position, start)
        size = len(text[start:end].encode(encoding, errors))
        mask = mask_of_length(size, "*") if keeps_size else MASK
        yield _Patch(offset, offset + size, mask.encode(encoding), line)
        position = start
