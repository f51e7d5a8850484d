"""The files that an answer points to are attached, as if they had been shared."""

import json
from pathlib import Path

import pytest

from tests.fakes.model import Says, call, done, run

TOKEN = "ghp_" + "a1" * 18


def uploads(chat, question):
    return [reply.file for reply in chat.replies(question) if reply.file]


@pytest.mark.parametrize("answer", [done, lambda text: Says(text=text)], ids=["done", "words"])
async def test_a_picture_and_a_linked_file_follow_the_answer(serve, chat, model, answer):
    await serve()
    links = "![Chart](~/chart.png), [data](sandbox:/root/my%20data.csv#L2), ![again](chart.png)"
    others = "[web](https://example.com/a.png), [gone](a.py), [top](#top), `![code](code.png)`"
    model.script(run("echo png > chart.png; echo 1 > 'my data.csv'; echo c > code.png"), answer(f"{links} {others}"))
    await chat.outcome(question := await chat.ask("plot"))
    assert [reply.file for reply in chat.replies(question)] == [
        None,
        None,
        ("chart.png", b"png\n"),
        ("my data.csv", b"1\n"),
    ]


async def test_secrets_are_masked_and_credentials_stay_behind(serve, slack, model, fake_sandbox, shellhand):
    await serve()
    fake_sandbox.get("slack:C1").files.update({"/root/log": f"one\n{TOKEN}\n".encode(), "/root/.env": b"A=hunter2"})
    model.script(done("[log](log) ![settings](%2Eenv) ![lost](lost.png)"), done("ok"))
    await slack.outcome(question := await slack.ask("show"))
    assert uploads(slack, question) == [("log", b"one\n[secret]\n")]
    await slack.outcome(await slack.say("thanks", thread=question))
    for remark in ("masked on line 2", ".env is not attached: .env holds credentials", "lost.png is not attached"):
        assert remark in slack.replies(question)[2].shown
        assert remark in model.requests[-1].text
    rows = [json.loads(line) for line in (await shellhand("log", "--json")).stdout.splitlines()]
    assert [(row["kind"], row["file"]) for row in rows] == [("file_out", "log")]


async def test_a_file_that_was_shared_is_attached_only_if_it_has_changed(serve, slack, model):
    await serve()
    shares = [call("share_file", {"path": name}) for name in "ab"]
    model.script(run("echo 1 > a; echo 2 > b"), *shares, run("echo 3 > b"), done("![](a) ![](b)"))
    await slack.outcome(question := await slack.ask("plot"))
    assert uploads(slack, question) == [("a", b"1\n"), ("b", b"2\n"), ("b", b"3\n")]


async def test_only_a_few_files_are_attached(serve, slack, model, fake_sandbox):
    await serve()
    fake_sandbox.get("slack:C1").files.update({f"/root/{number}.png": b"png" for number in range(30)})
    model.script(done(" ".join(f"![]({number}.png)" for number in range(30))))
    await slack.outcome(question := await slack.ask("plot"))
    assert [name for name, _ in uploads(slack, question)] == [f"{number}.png" for number in range(10)]
    assert "10.png and any later files are not attached" in slack.replies(question)[-1].shown


@pytest.mark.slow
async def test_the_console_saves_them_and_the_limits_hold_in_a_real_sandbox(shellhand, model, image, variables):
    make = "mkdir out; cd out; echo a > a.png; echo b > b.png; truncate -s 500000001 big; mkfifo pipe"
    model.script(run(make), done("![](a.png) ![](b.png) [](big) ![](pipe) ![](file:///root/out/a.png)"))
    program = await shellhand("ask", "plot")
    saved = {path.name: path.read_text() for path in Path(variables["SHELLHAND_HOME"]).glob("shared/*/*")}
    assert saved == {"a.png": "a\n", "b.png": "b\n"}
    assert ("limit of 500 MB" in program.stderr, "pipe is not a file" in program.stderr) == (True, True)
    assert "not attached" not in program.stdout
