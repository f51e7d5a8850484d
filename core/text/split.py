"""Splitting a long Markdown answer into messages that each make sense alone."""

import re

_FENCE = re.compile(r"( {0,8})(`{3,}(?=[^`]*$)|~{3,})")


def split_markdown(text: str, limit: int) -> list[str]:
    """Splits between paragraphs where it can. A code block is closed, and reopened in the next piece."""
    if len(text) <= limit:
        return [text]
    # There must be room to close and reopen a block. One with an absurd fence is split as if it were prose.
    fences = [len(found[0]) for found in map(_FENCE.match, text.split("\n")) if found]
    longest_fence = min(max(fences, default=0), limit // 8)
    room = limit - 2 * (longest_fence + 2)
    pieces: list[str] = []
    piece, fence, paragraph_end = "", "", 0
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        for fragment in _fragments(line, room - longest_fence - 1, is_code=bool(fence)):
            while len(piece) + len(fragment) > room and not (fence and fragment.rstrip("\n") == fence):
                if paragraph_end > room // 2:
                    pieces.append(piece[:paragraph_end])
                    piece = piece[paragraph_end:]
                else:
                    pieces.append(f"{piece.removesuffix(chr(10))}\n{fence}" if fence else piece)
                    piece = f"{fence}\n" if fence else ""
                paragraph_end = 0
            piece += fragment
        fence = _fence_after(line, fence, longest_fence)
        if not fence and not line.strip():
            paragraph_end = len(piece)
    return [piece for piece in (*pieces, piece) if piece.strip()]


def _fragments(line: str, size: int, is_code: bool) -> list[str]:
    fragments = []
    while len(line) > size:
        cut = line.rfind(" ", size // 2, size) + 1 or size
        if not is_code and line.count("`", 0, cut) % 2:  # Not inside inline code.
            cut = line.rfind("`", 0, cut) or cut
        fragments.append(line[:cut])
        line = line[cut:]
    return [*fragments, line]


def _fence_after(line: str, fence: str, longest: int) -> str:
    """The open code block's fence, if there is one after this line."""
    found = _FENCE.match(line)
    if not found:
        return fence
    if not fence:
        return found[0] if len(found[0]) <= longest else ""
    return "" if found[2].startswith(fence.lstrip()) and not line[found.end() :].strip() else fence
