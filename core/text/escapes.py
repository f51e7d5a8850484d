"""Removes or reveals the escape sequences and control characters in a command's output."""

import re

from wcwidth import strip_sequences

from core.text.redraws import ERASED, last_states

_COLOUR_CODE = re.compile(r"(\x1b\[[0-9;:]{0,60}m)")
_ERASES_THE_LINE = re.compile(r"(?<=\r)\x1b\[[02]?K|\x1b\[2K(?=\r)|\x1b\[0?K(?=\r[^\n])")
_BLANK_LOOKING = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def escape_controls(text: str) -> str:
    """Writes control characters out, so that no terminal obeys them."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def reveal_invisible(text: str) -> str:
    """Shows the code point of each character that can't be seen, or that changes how others look."""
    return "".join(character if _is_visible(character) else f"⟨U+{ord(character):04X}⟩" for character in text)


def strip_escapes(text: str) -> str:
    """Works line by line, so that an unfinished sequence can't swallow the lines that follow it."""
    return "\n".join(map(strip_sequences, text.split("\n")))


def keep_only_colours(text: str) -> str:
    """Keeps colour codes, and nothing else that a terminal would obey."""
    pieces = _COLOUR_CODE.split(text)
    for index in range(0, len(pieces), 2):  # The colour codes are at the odd indexes.
        pieces[index] = _CONTROL.sub("", strip_escapes(pieces[index])).replace("\t", " ")
    return "".join(pieces)


def plain_text(output: str) -> str:
    """Drops escape sequences, and keeps only the last state of a line that was redrawn."""
    # `last_states` must see where the program erased a line, so those sequences are removed last.
    marked = ERASED.join(map(strip_escapes, _ERASES_THE_LINE.split(output)))
    redrawn = "\n".join(map(last_states, marked.split("\n")))
    return escape_controls(redrawn.replace(ERASED, ""))


def _is_visible(character: str) -> bool:
    return character in "\n\t" or (character.isprintable() and not _BLANK_LOOKING.match(character))
