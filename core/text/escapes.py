"""Making a command's output fit to read."""

import re

from core.text.redraws import ERASED, last_states

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()*+#][ -~]|[78=>cDEM])")
_ERASES_THE_LINE = re.compile(r"(?<=\r)\x1b\[[02]?K|\x1b\[2K(?=\r)|\x1b\[0?K(?=\r[^\n])")
_BLANK_LOOKING = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def escape_controls(text: str) -> str:
    """Writes control characters out, so that no terminal obeys them."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def reveal_invisible(text: str) -> str:
    """Shows by its number each character that can't be seen, or that changes how others look."""

    def shown(character: str) -> str:
        is_visible = character.isprintable() and not _BLANK_LOOKING.match(character)
        return character if is_visible or character in "\n\t" else f"⟨U+{ord(character):04X}⟩"

    return "".join(map(shown, text))


def strip_escapes(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text)


def keep_only_colours(text: str) -> str:
    """Keeps colour codes, and nothing else that a terminal would obey."""
    pieces = re.split(r"(\x1b\[[0-9;:]{0,60}m)", text)
    pieces[::2] = (_CONTROL.sub("", strip_escapes(piece)).replace("\t", " ") for piece in pieces[::2])
    return "".join(pieces)


def plain_text(output: str) -> str:
    """Drops colour codes, and keeps only the last state of a line that was redrawn."""
    lines = ERASED.join(map(strip_escapes, _ERASES_THE_LINE.split(output))).split("\n")
    return escape_controls("\n".join(map(last_states, lines)).replace(ERASED, ""))
