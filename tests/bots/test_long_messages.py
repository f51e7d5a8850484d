"""No message, and no number of messages, is so large that its thread can't go on."""

import pytest

from tests.bots.uploads import saved
from tests.fakes.model import done
from tests.fakes.slack_shapes import forward

YES = "white_check_mark"
PASTE = "Why does this fail?\n" + "".join(f"line {number} of the log\n" for number in range(1500)) + "Any idea?"


@pytest.mark.parametrize(("settings", "server_limit"), [("", 6000), ("context_tokens = 4000", None)])
async def test_a_paste_that_does_not_fit_becomes_a_file(serve, slack, model, fake_sandbox, settings, server_limit):
    await serve(settings)
    model.context_limit = server_limit
    model.script(done("read it"), done("hello"))
    assert await slack.outcome(question := await slack.ask(PASTE)) == YES
    shown, note = model.requests[-1].said
    assert (shown[:26], shown[-9:], len(shown) < 6000) == ("alice: Why does this fail?", "Any idea?", True)
    assert "too long to show whole. All of it is saved at /" in note
    assert set(saved(fake_sandbox)) == {("message.txt", PASTE.encode())}

    asked = len(model.requests)
    assert await slack.outcome(await slack.say("never mind, say hello", thread=question)) == YES
    assert len(model.requests) == asked + 1


async def test_a_paste_that_fits_is_shown_whole(serve, slack, model, fake_sandbox):
    await serve()
    model.script(done("read it"))
    await slack.outcome(await slack.ask(PASTE))
    assert (model.requests[0].said, saved(fake_sandbox)) == ([f"alice: {PASTE}"], [])


async def test_a_long_quote_is_cut_before_the_request_or_a_short_quote_is(serve, slack, model, fake_sandbox):
    await serve("context_tokens = 4000")
    model.script(done("read it"))
    start = slack.write("it began at noon", user="UBOB")
    await slack.outcome(await slack.ask("explain it " * 50, thread=start, attachments=[forward(PASTE)]))
    earlier, quoted, request, _ = model.requests[0].said
    assert (earlier.endswith("bob: it began at noon"), request.count("explain it")) == (True, 50)
    assert "characters left out" in quoted
    assert b"> line 750 of the log" in saved(fake_sandbox)[0][1]


async def test_the_oldest_tasks_are_left_out_once_their_words_fill_the_context(serve, slack, model):
    slack.burst = 1000
    await serve()
    model.context_limit = 5000
    model.script(*[done("noted")] * 9)
    await slack.outcome(question := await slack.ask("start"))
    for number in range(8):
        assert await slack.outcome(await slack.say(f"part {number} " * 120, thread=question)) == YES
    said = model.requests[-1].said
    assert (said[0], said[-1].count("part 7")) == ("[The start of this conversation is left out, to save room.]", 120)
    assert "part 0" not in model.requests[-1].text
