"""Splits a long Markdown answer into messages that each make sense alone."""

import re

_FENCE = re.compile(r"( {0,8})(`{3,}(?=[^`]*$)|~{3,})")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def split_markdown(text: str, limit: int) -> list[str]:
    """Splits between paragraphs where it can. A code block is closed, and reopened in the next piece."""
    if len(text) <= limit:
        return [text]
    # Each piece needs room to reopen and close a block. A block with an absurdly long fence is split like prose.
    fence_lengths = [len(found[0]) for found in map(_FENCE.match, text.split("\n")) if found]
    longest_fence = min(max(fence_lengths, default=0), limit // 8)
    room = limit - 2 * (longest_fence + 2)
    pieces: list[str] = []
    piece = ""
    open_fence = ""
    paragraph_end = 0
    for line in _LINE.findall(text):
        for fragment in _split_line(line, room - longest_fence - 1, is_code=bool(open_fence)):
            closes_block = bool(open_fence) and fragment.rstrip("\n") == open_fence
            while len(piece) + len(fragment) > room and not closes_block:
                finished, piece = _cut_piece(piece, open_fence, paragraph_end, room)
                pieces.append(finished)
                paragraph_end = 0
            piece += fragment
        open_fence = _fence_after(line, open_fence, longest_fence)
        if not open_fence and not line.strip():
            paragraph_end = len(piece)
    pieces.append(piece)
    return [piece for piece in pieces if piece.strip()]


def _cut_piece(piece: str, open_fence: str, paragraph_end: int, room: int) -> tuple[str, str]:
    """Returns a finished piece and the start of the next."""
    if paragraph_end > room // 2:
        return piece[:paragraph_end], piece[paragraph_end:]
    if open_fence:
        return piece.removesuffix("\n") + f"\n{open_fence}", f"{open_fence}\n"
    return piece, ""


def _split_line(line: str, size: int, is_code: bool) -> list[str]:
    """Cuts after a space where it can, and outside inline code."""
    fragments = []
    while len(line) > size:
        space = line.rfind(" ", size // 2, size)
        cut = space + 1 if space >= 0 else size
        is_in_inline_code = not is_code and line.count("`", 0, cut) % 2 == 1
        if is_in_inline_code:
            cut = line.rfind("`", 0, cut) or cut
        fragments.append(line[:cut])
        line = line[cut:]
    return [*fragments, line]


def _fence_after(line: str, open_fence: str, longest_fence: int) -> str:
    """Returns the fence of the code block that is open after this line, or "" if no block is open."""
    found = _FENCE.match(line)
    if not found:
        return open_fence
    if not open_fence:
        return found[0] if len(found[0]) <= longest_fence else ""
    closes_block = found[2].startswith(open_fence.lstrip()) and not line[found.end() :].strip()
    return "" if closes_block else open_fence
