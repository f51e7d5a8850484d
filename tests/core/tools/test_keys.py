import pytest

from core.tools.keys import to_bytes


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
