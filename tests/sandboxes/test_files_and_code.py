import pytest

from core.tools.edit_file import EditFile
from core.tools.run_code import RunCode
from core.tools.write_file import WriteFile
from tests.sandboxes.marks import on_local_only, shares_a_sandbox, smoke_test

pytestmark = shares_a_sandbox


@smoke_test
async def test_files_get_exactly_those_bytes(hands):
    content = "a\r\n\t$HOME `x` \\n é\0 no newline "
    await hands.output("cd /tmp")
    assert (await hands.use(WriteFile(path="new folder/-f", content=content))).ok
    assert await hands.sandbox.read_file("/tmp/new folder/-f") == content.encode()

    await hands.output(r"{ seq 50000; printf 'caf\351\r\nold\r\n'; } > s; chmod 751 s; ln -s s link")
    result = await hands.use(EditFile(path="link", old="old", new=r"\1 $&"))
    assert result.output == "@@ line 49999 @@\n 49999\n 50000\n caf\ufffd\n-old\n+\\1 $&"
    assert (await hands.sandbox.read_file("/tmp/s")).endswith(b"\n50000\ncaf\xe9\r\n\\1 $&\r\n")
    assert await hands.output("stat -c '%a %F' s link") == "751 regular file\n777 symbolic link\n"


@on_local_only
async def test_an_edit_that_cannot_be_made_says_why_and_changes_nothing(hands):
    await hands.output(r"printf 'aaa\r\nb\r\nb\r\n' > f; mkfifo pipe")
    for path, old, words in [
        ("f", "zzz", "not found in the file. Read"),
        ("f", "aaa b", "with other whitespace"),
        ("f", "b", "2 times, first on lines 2 and 3"),
        ("f", "aa", "ambiguous"),
        ("gone", "a", "there is no /root/gone"),
        ("pipe", "a", "is not a file"),
    ]:
        result = await hands.use(EditFile(path=path, old=old, new="x"))
        assert (result.ok, words in result.status) == (False, True), result
    assert await hands.sandbox.read_file("/root/f") == b"aaa\r\nb\r\nb\r\n"


async def test_an_edit_asked_for_twice_is_made_once(hands):
    await hands.output("echo a > f")
    edit, action = EditFile(path="f", old="a", new="ab"), hands.action()
    assert (await hands.use(edit, action)).status == (await hands.use(edit, action)).status
    assert await hands.output("cat f") == "ab\n"


@pytest.mark.parametrize(
    ("language", "code", "output", "status"),
    [
        (
            "js",
            'console.log(require("path").basename(process.cwd()), await "$HOME `id` \\\\")',
            "tmp $HOME `id` \\\n",
            "exit 0",
        ),
        ("javascript", "let a = 1;\n\nlet b = ;", "SyntaxError", "exit 1; the error is at line 3, `let b = ;`"),
        ("Python", "def f():\n    1 / 0\nf()", "ZeroDivisionError", "exit 1; the error is at line 2, `1 / 0`"),
    ],
)
async def test_code_runs_as_written_and_errors_have_their_line(hands, language, code, output, status):
    await hands.output("cd /tmp")
    result = await hands.use(RunCode(code=code, language=language))
    assert (output in result.output, result.status) == (True, status), result
