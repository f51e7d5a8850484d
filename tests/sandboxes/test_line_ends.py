"""Files and output with CRLF, mixed line ends, a byte order mark or another encoding."""

import pytest

from core.tools.edit_file import EditFile
from core.tools.write_file import WriteFile
from tests.sandboxes.marks import on_local_only, shares_a_sandbox

pytestmark = [shares_a_sandbox, on_local_only]

BOM = "\ufeff".encode()


@pytest.fixture
def change(hands):
    """Uses a tool on a file with these bytes. Returns the status, and the bytes afterwards."""

    async def change_file(before, tool, **arguments):
        path = await hands.sandbox.write_file("~/file", before)
        result = await hands.use(tool(path=path, **arguments))
        return result.status, await hands.sandbox.read_file(path)

    return change_file


async def test_an_edit_follows_the_files_line_ends(change):
    for before, old, new, after in [
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", "a", "a\nnew", b"a\r\nnew\r\nb\r\n"),
        (b"a\r\nb", "b", "b\nc\n", b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\nc\r\n", "\nb", "", b"a\r\nc\r\n"),
        (b"a\r\nb\r\nc\r\n", "b\n", "", b"a\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "a\nnew\nb\nc\n", b"a\r\nnew\nb\nc\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "b\nc\n", b"b\nc\r\n"),
        (BOM + b"a\r\nb\r\n", "a\nb", "é\nb", BOM + "é\r\nb\r\n".encode()),
        (b"a\r\nb\r\n", "a\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),  # Text that spells a carriage return out is taken as it is.
        (b"a\nb\n", "a\n", "a\r\n", b"a\r\nb\n"),
    ]:
        _, changed = await change(before, EditFile, old=old, new=new)
        assert changed == after, (before, old, new)


async def test_an_edit_that_would_damage_a_file_is_refused_with_the_cause(change):
    for before, old, new, cause in [
        (b"a\r\nb\r\na\nb\n", "a\nb", "x", "2 times, first on lines 1 and 3"),
        ("a=1\r\n".encode("utf-16"), "1", "22", "it is UTF-16"),
        ("a=1\r\n".encode("utf-32"), "a=1", "a=2", "it is UTF-32"),
        ("café\n".encode("latin-1"), "caf\ufffd", "tea", "not UTF-8"),
    ]:
        status, after = await change(before, EditFile, old=old, new=new)
        assert (cause in status, after) == (True, before), status


async def test_a_change_that_the_diff_cannot_show_is_told(change):
    status, after = await change(b"a\r\nb\r\n", WriteFile, content="a\nb\n")
    assert (status.endswith("; its lines ended in CRLF, and now end in LF"), after) == (True, b"a\nb\n")
    assert "byte order mark" in (await change(BOM + b"a\n", WriteFile, content="a\n"))[0]
    assert "was not UTF-8" in (await change("a\n".encode("utf-16"), WriteFile, content="a\n"))[0]
    assert "was not UTF-8" in (await change("é a\n".encode("latin-1"), EditFile, old="a", new="ü"))[0]
    assert (await change(b"a\r\n", WriteFile, content="b\r\n"))[0].endswith(" 3 bytes")


async def test_output_in_utf_16_is_named(hands):
    for text, encoding in [("hi\r\n", "utf-16"), ("名前\r\n", "utf-16-be"), ("Name  Length\n", "utf-16-le")]:
        path = await hands.sandbox.write_file("~/file", text.encode(encoding))
        assert "UTF-16" in (await hands.run(f"cat {path}")).status, encoding
    assert (await hands.run("find /etc -maxdepth 1 -print0")).status == "exit 0"
