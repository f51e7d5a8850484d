"""Cuts long text to size, and says how much was left out."""

from collections.abc import Callable

from core.text.wording import count


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = max(limit - 30, limit // 2)
    return f"{text[:kept]}… ({len(text) - kept:,} more characters)"[:limit]


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit)


def clip_escaped(text: str, escape: Callable[[str], str], limit: int) -> str:
    """Clips the text so that it fits `limit` once it is escaped. No escape is ever cut in two."""
    size = limit
    escaped = escape(clip(text, size))
    while len(escaped) > limit:
        size = size * limit // len(escaped)
        escaped = escape(clip(text, size))
    return escaped


def excerpt(text: str, *, lines: int, size: int, hidden_lines: int = 0) -> str:
    """Returns the first and last lines, and counts the rest. `hidden_lines` were already cut from the middle."""
    kept = text.rstrip("\n").split("\n")
    if len(kept) > lines:
        surplus = len(kept) - lines
        head = lines // 2
        kept[head : head + surplus] = [f"… {count(surplus + hidden_lines, 'line')} left out …"]
    # Each line gets an equal share of the room that is left. Short lines go first, so that long lines get more.
    room = size + 1
    shortest_first = sorted(range(len(kept)), key=lambda index: len(kept[index]))
    for lines_done, index in enumerate(shortest_first):
        share = room // (len(kept) - lines_done)
        kept[index] = clip(kept[index], share - 1)
        room -= len(kept[index]) + 1
    return "\n".join(kept)
