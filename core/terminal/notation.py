"""Keys as they are written, as the bytes that they send, and by their names."""

import re

from core.text.escapes import reveal_invisible

# Enter sends a carriage return, and a program in raw mode waits for just that.
_BYTES = {b"\\n": b"\r", b"\n": b"\r", b"\\r": b"\r", b"\\t": b"\t", b"\\e": b"\x1b", b"\\\\": b"\\"}
_ESCAPE = re.compile(rb"\\x[0-9a-fA-F]{2}|(?:\\r\\n|\r\n)|\\[nrte\\]|\n")

_KEYS = {
    **{f"Ctrl+{chr(code + 64)}": chr(code) for code in range(32)},
    "Enter": "\r",
    "Tab": "\t",
    "Esc": "\x1b",
    "Backspace": "\x7f",
    "Delete": "\x1b[3~",
    "Up": "\x1b[A",
    "Down": "\x1b[B",
    "Right": "\x1b[C",
    "Left": "\x1b[D",
    "Home": "\x1b[1~",
    "End": "\x1b[4~",
    "PageUp": "\x1b[5~",
    "PageDown": "\x1b[6~",
    **{f"F{number}": f"\x1bO{letter}" for number, letter in enumerate("PQRS", 1)},
    **{f"F{number}": f"\x1b[{code}~" for number, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)},
}
_NAMES = {sent: name for name, sent in _KEYS.items()}
_NAMED = re.compile("|".join(map(re.escape, sorted(_NAMES, key=len, reverse=True))))
_BY_LOWER_NAME = {name.lower(): sent for name, sent in {**_KEYS, "Escape": "\x1b", "Space": " "}.items()}


def to_bytes(keys: str) -> bytes:
    def replace(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[0][2:], 16)]) if found[0].startswith(b"\\x") else _BYTES.get(found[0], b"\r")

    return _ESCAPE.sub(replace, keys.encode())


def readable(keys: str) -> str:
    """Such as `vim notes⟨Enter⟩`."""
    text = to_bytes(keys).decode(errors="backslashreplace")
    if text.isspace():
        text = text.replace(" ", "⟨Space⟩")
    return reveal_invisible(_NAMED.sub(lambda found: f"⟨{_NAMES[found[0]]}⟩", text))


def from_names(text: str) -> str:
    """`Ctrl+C` or `Up Up Enter` as those keys. In other text, a name needs its brackets, as a step shows them."""
    if all(keys := [_named(word) for word in text.split()]):
        return "".join(keys)
    return re.sub(r"⟨(.{1,10}?)⟩", lambda found: _named(found[1]) or found[0], text)


def _named(name: str) -> str:
    sent = _BY_LOWER_NAME.get(re.sub(r"^(?:ctrl-|c-|\^)", "ctrl+", name.lower()), "")
    return "".join(f"\\x{ord(character):02x}" for character in sent)
