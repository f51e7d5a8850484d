"""Making a command's output fit to read."""

import re
from collections.abc import Callable

from core.redraws import ERASED, last_states

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()*+#][ -~]|[78=>cDEM])")
_ERASES_THE_LINE = re.compile(r"(?<=\r)\x1b\[[02]?K|\x1b\[2K(?=\r)|\x1b\[0?K(?=\r[^\n])")
_BLANK_LOOKING = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def without_controls(text: str) -> str:
    """Writes control characters out, so that no terminal obeys them."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def revealed(text: str) -> str:
    """Shows by its number each character that can't be seen, or that changes how others look."""

    def shown(character: str) -> str:
        is_visible = character.isprintable() and not _BLANK_LOOKING.match(character)
        return character if is_visible or character in "\n\t" else f"⟨U+{ord(character):04X}⟩"

    return "".join(map(shown, text))


def without_colours(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text)


def only_colours(text: str) -> str:
    """Keeps colour codes, and nothing else that a terminal would obey."""
    pieces = re.split(r"(\x1b\[[0-9;:]{0,60}m)", text)
    pieces[::2] = (_CONTROL.sub("", without_colours(piece)).replace("\t", " ") for piece in pieces[::2])
    return "".join(pieces)


def plain(output: str) -> str:
    """Drops colour codes, and keeps only the last state of a line that was redrawn."""
    lines = ERASED.join(map(without_colours, _ERASES_THE_LINE.split(output))).split("\n")
    return without_controls("\n".join(map(last_states, lines)).replace(ERASED, ""))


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


def count(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def fenced(code: str) -> str:
    """A Markdown code block that nothing in the code can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{code.rstrip()}\n{fence}"


def duration(seconds: float) -> str:
    for unit, size in (("hour", 3600), ("minute", 60)):
        if round(seconds) >= 2 * size:
            return count(round(seconds / size), unit)
    return count(round(seconds), "second")
