"""An answer of any size takes a few messages, and holds up nobody."""

import threading

import pytest

from core.ports.posts import Answer
from tests.fakes.model import done
from tests.support import until

TOKEN = "ghp_" + "a1" * 18


@pytest.mark.parametrize("text", ["- the same item again\n" * 18_000, "[" * 30_000], ids=len)
async def test_a_huge_answer_is_a_few_messages_and_then_a_file(serve, chat, model, text):
    await serve()
    model.script(done(f"It begins.\n\n{text} {TOKEN}"))
    await chat.outcome(question := await chat.ask("list"))
    *messages, file = chat.replies(question)
    assert len(messages) <= 4
    assert messages[0].shown.startswith("Answer\nIt begins.")
    assert "answer.md" in messages[-1].whole
    assert file.file == ("answer.md", f"It begins.\n\n{text} [secret]".encode())


async def test_other_threads_are_served_while_an_answer_is_laid_out(serve, slack, model, monkeypatch):
    def in_pieces(*arguments):
        assert threading.current_thread() is not threading.main_thread()
        has_begun.set()
        may_end.wait()
        return original(*arguments)

    original, has_begun, may_end = Answer.in_pieces, threading.Event(), threading.Event()
    monkeypatch.setattr(Answer, "in_pieces", in_pieces)
    await serve()
    model.script(done("over"))
    question = await slack.ask("go")
    try:
        await until(lambda: has_begun.is_set())
        await slack.reply(await slack.say("!help"), "Linux computer")
    finally:
        may_end.set()
    await slack.reply(question, "over")


@pytest.mark.slow
async def test_a_pipe_gets_the_whole_answer(shellhand, model, image):
    model.script(done(text := "- the same item again\n" * 18_000 + "end"))
    assert (await shellhand("ask", "list")).stdout == f"{text}\n"
