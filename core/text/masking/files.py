"""Masking a file that is shared. Whatever its encoding, every other byte of it stays as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from core.text.masking.masker import MASK, Masker, cover

# Any encoding that agrees with ASCII reads as UTF-8, if the bytes that don't fit are carried along.
_NARROW = ("utf-8", "surrogateescape")
_WIDE = {"utf-16-le": 2, "utf-16-be": 2, "utf-32-le": 4, "utf-32-be": 4}
_WIDE_LETTERS = re.compile(rb"\0(?:[!-~]\0{1,3}){4}")
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


@dataclass(frozen=True)
class MaskedFile:
    data: bytes
    lines: list[int]  # Those that were changed, from 1.


@dataclass(frozen=True)
class _Patch:
    start: int
    end: int
    mask: bytes
    line: int


def mask_file(data: bytes, masker: Masker) -> MaskedFile:
    pieces, lines, position = [], [], 0
    for patch in sorted(_patches(data, masker), key=lambda patch: patch.start):
        if patch.start >= position:
            pieces += [data[position : patch.start], patch.mask]
            lines.append(patch.line)
            position = patch.end
    return MaskedFile(b"".join([*pieces, data[position:]]), sorted(set(lines)))


def _patches(data: bytes, masker: Masker) -> Iterator[_Patch]:
    if b"\0" not in data:
        # A PDF has offsets in it, as files with NULs do.
        yield from _patches_as(data, masker, *_NARROW, keeps_size=data.startswith(b"%PDF"))
        return
    yield from _patches_as(data, masker, *_NARROW, keeps_size=True)
    for encoding, width in _WIDE.items() if _WIDE_LETTERS.search(data) else ():
        whole_characters = data[: len(data) - len(data) % width]
        try:
            yield from _patches_as(whole_characters, masker, encoding, "surrogatepass", keeps_size=False)
        except UnicodeDecodeError:
            continue


def _patches_as(data: bytes, masker: Masker, encoding: str, errors: str, *, keeps_size: bool) -> Iterator[_Patch]:
    text = data.decode(encoding, errors)
    # In a program, `password: %s` is no secret, and a mask there would break it.
    is_binary = keeps_size and len(data.translate(None, _CONTROLS)) < len(data) * 0.98
    readable = text.replace("\0", " ")
    position, offset, line = 0, 0, 1
    for start, end in masker.find_certain(readable) if is_binary else masker.find(readable):
        offset += len(text[position:start].encode(encoding, errors))
        line += text.count("\n", position, start)
        size = len(text[start:end].encode(encoding, errors))
        mask = cover(size, "*") if keeps_size else MASK
        yield _Patch(offset, offset + size, mask.encode(encoding), line)
        position = start
