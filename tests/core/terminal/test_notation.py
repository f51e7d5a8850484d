import pytest

from core.terminal.notation import from_names, readable, to_bytes


@pytest.mark.parametrize(
    ("keys", "data"),
    [
        (r"ls\n", b"ls\r"),
        ("ls\n", b"ls\r"),
        (r"ls\r\n", b"ls\r"),
        (r"\t\e\x03\xFF\x0a", b"\t\x1b\x03\xff\n"),
        (r"a\\nb\\x41", rb"a\nb\x41"),
        (r"grep \d \xZZ é \ ", r"grep \d \xZZ é \ ".encode()),
    ],
)
def test_escapes(keys, data):
    assert to_bytes(keys) == data


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        (r"\e:wq\n", "⟨Esc⟩:wq⟨Enter⟩"),
        (r"\x1a\x03\x7f\t", "⟨Ctrl+Z⟩⟨Ctrl+C⟩⟨Backspace⟩⟨Tab⟩"),
        (r"\e[A\eOP\e[21~", "⟨Up⟩⟨F1⟩⟨F10⟩"),
        (" ", "⟨Space⟩"),
        ("a \u202eb" + r"\\n\xff", r"a ⟨U+202E⟩b\n\xff"),
    ],
)
def test_keys_are_shown_by_their_names(keys, shown):
    assert readable(keys) == shown


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("Ctrl+C", b"\x03"),
        ("^c", b"\x03"),
        ("ctrl-z", b"\x1a"),
        ("Up  up Enter", b"\x1b[A\x1b[A\r"),
        ("go up", b"go up"),
        ("⟨Esc⟩:wq ⟨x⟩⟨Enter⟩", "\x1b:wq ⟨x⟩\r".encode()),
    ],
)
def test_people_can_name_keys(text, data):
    assert to_bytes(from_names(text)) == data
