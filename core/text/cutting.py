"""Cuts long text to size, and says how much was left out."""

from collections.abc import Callable

from core.text.wording import count


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = max(limit - 30, limit // 2)
    return f"{text[:kept]}… ({len(text) - kept:,} more characters)"[:limit]


def clip_escaped(text: str, escape: Callable[[str], str], limit: int) -> str:
    """Within `limit` characters once it is escaped, and never cut inside an escape."""
    size = limit
    while len(escaped := escape(clip(text, size))) > limit:
        size = size * limit // len(escaped)
    return escaped


def excerpt(text: str, *, lines: int, size: int, hidden_lines: int = 0) -> str:
    """The first and last lines, with a count of the rest. `hidden_lines` were already cut from its middle."""
    all_lines = text.rstrip("\n").split("\n")
    if len(all_lines) > lines:
        head = lines // 2
        left_out = len(all_lines) - lines + hidden_lines
        all_lines[head : len(all_lines) - (lines - head)] = [f"… {count(left_out, 'line')} left out …"]
    # Short lines leave their room to long ones.
    room = size + 1
    for place, index in enumerate(sorted(range(len(all_lines)), key=lambda index: len(all_lines[index]))):
        all_lines[index] = clip(all_lines[index], room // (len(all_lines) - place) - 1)
        room -= len(all_lines[index]) + 1
    return "\n".join(all_lines)
