import pytest

from tests.fakes.model import call, done


@pytest.mark.parametrize(
    ("tool", "arguments", "shown"),
    [
        ("run_code", {"code": 'require("fs").rmSync("d", {recursive: true})'}, "rmSync"),
        ("run_code", {"code": 'import shutil\nshutil.rmtree("d")', "language": "python"}, "rmtree"),
        ("write_file", {"path": "/etc/sudoers", "content": "all may"}, "/etc/sudoers\n\nall may"),
        ("edit_file", {"path": "~/.aws/credentials", "old": "a", "new": "b"}, "credentials\n\n-a\n+b"),
    ],
)
async def test_code_and_file_changes_pass_the_gate(serve, slack, model, tool, arguments, shown, fake_sandbox):
    await serve()
    model.script(call(tool, arguments), done("over"))
    card = await slack.card(question := await slack.ask("do it"))
    assert shown in card.shown
    await slack.react(card, "x")
    await slack.outcome(question)
    assert "denied" in model.requests[-1].results[0]


async def test_a_diff_is_shown_and_a_python_slip_needs_no_card(serve, slack, model):
    await serve()
    model.script(call("write_file", {"path": "a.py", "content": "one\ntwo\n"}))
    model.script(call("edit_file", {"path": "a.py", "old": "two", "new": "2"}))
    model.script(call("run_code", {"code": "x = 1\nprint(x", "language": "python"}), done("over"))
    await slack.outcome(question := await slack.ask("edit"))
    written, edited, _ = (reply.shown for reply in slack.replies(question))
    assert written == "✎ a.py\n@@ line 1 @@\n+one\n+two\n✓ created /root/a.py, 8 bytes"
    assert edited == "✎ a.py\n@@ line 1 @@\n one\n-two\n+2\n✓ changed /root/a.py, 6 bytes"
    assert "SyntaxError at line 2, `print(x`" in model.requests[-1].results[2]
