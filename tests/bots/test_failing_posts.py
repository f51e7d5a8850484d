"""A post that can't be made costs one message, and leaves nothing behind."""

import sqlite3
from contextlib import closing

import pytest

from core.ports.posts import Answer, Card, Step
from tests.fakes.model import call, done, run
from tests.fakes.slack import refusal
from tests.support import until


def unsent_posts(tmp_path):
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as database:
        return database.execute("SELECT seq, part FROM posts WHERE ref IS NULL").fetchall()


@pytest.fixture
def break_property(monkeypatch):
    """Makes a property of a post fail wherever its text holds the word `broken`."""

    def spoil(kind, name):
        def fail(post):
            if "broken" in (text := original.fget(post)):
                raise TypeError
            return text

        original = getattr(kind, name)
        monkeypatch.setattr(kind, name, property(fail))

    return spoil


async def test_a_step_that_cannot_be_rendered_costs_one_message(serve, chat, model, break_property, tmp_path):
    break_property(Step, "headline")
    await serve()
    model.script(run("echo broken"), run("echo whole"), done("over"))
    await chat.outcome(question := await chat.ask("go"))
    note, *rest = (reply.shown for reply in chat.replies(question))
    assert note.startswith("⚠️ A step could not be shown here, because of a fault in shellhand (TypeError).")
    assert rest == ["$ echo whole\nwhole\n✓ exit 0", "Answer\nover"]
    await until(lambda: not unsent_posts(tmp_path))


async def test_a_card_that_cannot_be_rendered_can_be_withdrawn(serve, slack, model, break_property):
    break_property(Card, "command")
    await serve()
    model.script(run("rm -rf broken"))
    await slack.reply(question := await slack.ask("go"), "A request for approval could not be shown")
    await slack.say("!stop", thread=question)
    await slack.outcome(question)
    assert [reply.shown[:9] for reply in slack.replies(question)] == ["⚠️ A requ", "🛑 Stopped"]


async def test_an_answer_that_cannot_be_laid_out_comes_as_a_file(serve, slack, model, monkeypatch):
    monkeypatch.setattr(Answer, "in_pieces", None)
    await serve()
    model.script(done("It is **42**."))
    await slack.outcome(question := await slack.ask("go"))
    assert await slack.files(question) == [("answer.md", b"It is **42**.")]


@pytest.mark.parametrize(("reply", "what"), [(done("over"), "Part of the answer"), (run("rm -rf a"), "A request")])
async def test_people_hear_of_an_answer_or_a_card_that_was_refused(serve, slack, model, reply, what):
    await serve()
    slack.faults["post"].append(refusal("message_limit_exceeded"))
    model.script(reply)
    assert "the platform refused it" in (await slack.reply(await slack.ask("go"), what)).shown


async def test_an_upload_that_is_given_up_leaves_no_post_under_way(serve, slack, model, fake_sandbox, tmp_path):
    await serve()
    faults = slack.faults["files.getUploadURLExternal"]
    faults += [slack.fault("500") for _ in range(100)]
    model.script(run("echo 1 > a.csv"), call("share_file", {"path": "a.csv"}), done("over"))
    question = await slack.ask("share")
    await until(lambda: len(faults) < 100)
    fake_sandbox.get("slack:C1").files.clear()
    await slack.reply(question, "a.csv could not be uploaded")
    await slack.outcome(question)
    await until(lambda: not unsent_posts(tmp_path))
