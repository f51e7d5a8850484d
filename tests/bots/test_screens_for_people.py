"""People see the terminal's screen, and not what only the model needs."""

from tests.fakes.model import done, keys


async def test_the_cursors_coordinates_are_only_for_the_model(serve, chat, model):
    await serve()
    model.script(keys(r"echo hi\n"), done("over"))
    await chat.outcome(question := await chat.ask("greet"))
    await chat.outcome(await chat.say("!screen", thread=question))
    step, _, screen = (reply.shown for reply in chat.replies(question))
    assert step == "⌨ echo hi⟨Enter⟩\n~[0]$ echo hi\nhi\n~[0]$ ▮\n✓ at the prompt"
    assert screen == "The screen\n~[0]$ echo hi\nhi\n~[0]$ ▮\n✓ at the prompt"
    assert "Cursor info: row=2" in model.requests[-1].results[0]

    await chat.say("!export", thread=question)
    [(_, page)] = await chat.files(question)
    assert (b"The screen as text" in page, b"Cursor info" in page) == (True, False)


async def test_a_task_that_goes_in_circles_shows_the_screen_alone(serve, slack, model):
    await serve()
    model.script(*[keys("", 0)] * 12)
    await slack.outcome(question := await slack.ask("wait"))
    shown = "\n".join(reply.shown for reply in slack.replies(question))
    assert ("What blocks it:\n~[0]$ ▮" in shown, "Cursor info" in shown) == (True, False)
