"""Converts keys between the escapes that they are written in, the bytes that they send, and their names."""

import re

from core.text.escapes import reveal_invisible

# Enter sends a carriage return, and a program in raw mode waits for exactly that byte.
_ESCAPED_BYTES = {b"\\n": b"\r", b"\n": b"\r", b"\\r": b"\r", b"\\t": b"\t", b"\\e": b"\x1b", b"\\\\": b"\\"}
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
_NAMED_KEY = re.compile("|".join(map(re.escape, sorted(_NAMES, key=len, reverse=True))))
_KEYS_BY_LOWERCASE_NAME = {name.lower(): sent for name, sent in {**_KEYS, "Escape": "\x1b", "Space": " "}.items()}


def to_bytes(keys: str) -> bytes:
    return _ESCAPE.sub(_decode_escape, keys.encode())


def readable(keys: str) -> str:
    """Returns the keys as people read them, such as `vim notes⟨Enter⟩`."""
    text = to_bytes(keys).decode(errors="backslashreplace")
    if text.isspace():
        text = text.replace(" ", "⟨Space⟩")
    return reveal_invisible(_NAMED_KEY.sub(lambda found: f"⟨{_NAMES[found[0]]}⟩", text))


def from_names(text: str) -> str:
    """Reads `Ctrl+C` or `Up Up Enter` as those keys. Amid other text, a name needs the brackets of `readable`."""
    keys = [_escapes_for(word) for word in text.split()]
    if all(keys):
        return "".join(keys)
    return re.sub(r"⟨(.{1,10}?)⟩", lambda found: _escapes_for(found[1]) or found[0], text)


def _decode_escape(escape: re.Match[bytes]) -> bytes:
    if escape[0].startswith(b"\\x"):
        return bytes([int(escape[0][2:], 16)])
    return _ESCAPED_BYTES.get(escape[0], b"\r")  # A carriage return with a newline after it is one Enter.


def _escapes_for(name: str) -> str:
    """Returns the escapes that press the named key, or "" if no key has that name."""
    name = re.sub(r"^(?:ctrl-|c-|\^)", "ctrl+", name.lower())
    sent = _KEYS_BY_LOWERCASE_NAME.get(name, "")
    return "".join(f"\\x{ord(character):02x}" for character in sent)
