"""Pictures that people attach, from the chat or the command line to the model and the export."""

import base64
import re
from pathlib import Path

import pytest

from tests.fakes.model import call, done, run
from tests.pictures import colour_of, opened, pdf, picture

YES = "white_check_mark"


def pictures_on(page):
    return [colour_of(base64.b64decode(data)) for data in re.findall(r'<img src="data:image/\w+;base64,([^"]+)"', page)]


async def test_a_screenshot_reaches_the_model_and_the_export_also_after_a_reset(
    serve, chat, model, fake_sandbox, either_database
):
    bot = await serve()
    model.script(done("It is red."), done("Still red."))
    question = await chat.ask("what is this?", files={"shot.png": picture("red", (3136, 400))})
    assert await chat.outcome(question) == YES
    assert [opened(data).size for data in model.requests[0].pictures] == [(1568, 200)]

    await bot.aclose()
    await fake_sandbox.shut_down()
    await serve()
    assert await chat.outcome(await chat.ask("and now?", thread=question)) == YES
    assert model.requests[1].pictures == model.requests[0].pictures
    await chat.say("!export", thread=question)
    [(_, page)] = await chat.files(question)
    assert pictures_on(page.decode()) == ["red"]


async def test_a_broken_picture_is_told_of_and_the_task_goes_on(serve, chat, model):
    await serve()
    model.script(done("I can't tell."))
    question = await chat.ask("what is this?", files={"shot.png": picture("red")[:60]})
    assert await chat.outcome(question) == YES
    await chat.reply(question, "I saved shot.png, but can't look at it: it is damaged")
    assert (model.requests[0].pictures, "shot.png and can't be shown" in model.requests[0].text) == ([], True)


@pytest.mark.slow
async def test_ask_attaches_files_and_stdin_and_view_reads_the_real_sandbox(shellhand, model, image):
    Path("my report.pdf").write_bytes(pdf("red", "green"))
    model.script(run("cd uploads; cp */stdin seen"), call("view", {"path": "seen"}), done("ok"))
    program = await shellhand("ask", "--file", "my report.pdf", "--file", "-", "look", stdin=picture("blue"))
    assert (program.status, program.stdout) == (0, "ok\n"), program.stderr
    assert list(map(colour_of, model.requests[-1].pictures)) == ["red", "green", "blue", "blue"]
    assert pictures_on((await shellhand("export", "console:main")).stdout) == ["red", "green", "blue", "blue"]
    assert "sent my report.pdf" in (await shellhand("log")).stdout


@pytest.mark.parametrize(
    ("path", "problem"), [("gone.png", "No such file"), (".", "Is a directory"), ("/dev/zero", "50 MB")]
)
async def test_a_file_that_cannot_be_attached_costs_no_task(shellhand, model, path, problem):
    program = await shellhand("ask", "--file", path, "look")
    assert (program.status, problem in program.stderr, model.requests) == (2, True, [])
