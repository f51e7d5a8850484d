"""What an earlier step defined is judged, shown and covered by the approval when a later step uses it."""

import pytest

from tests.fakes.model import done, run

YES = "white_check_mark"
pytestmark = [pytest.mark.slow, pytest.mark.real_sandbox]


async def test_a_function_from_an_earlier_step_needs_approval(serve, slack, model):
    await serve()
    define = 'mkdir orders; keep=(a b); where=~/orders; f() { rm -rf "$where" "${keep[@]}"; }; alias ls=f'
    model.script(run(define), run("ls"), run("test -e orders || echo gone"), done("over"))
    await slack.react(await slack.card(question := await slack.ask("clean up")), YES)
    card = await slack.card(question, 2)
    assert "in function f: rm deletes" in card.shown
    assert "Defined earlier: alias ls=f\n" in card.shown
    assert 'Defined earlier: f () { rm -rf "$where" "${keep[@]}"; }\n' in card.shown
    assert 'Variable: keep=([0]="a" [1]="b")\nVariable: where=/root/orders' in card.shown
    await slack.react(card, YES)
    await slack.outcome(question)
    assert "gone" in model.requests[-1].results[-1]


@pytest.mark.parametrize("meddling", ["pick() { echo orders; }", "alias pick='echo orders'", "names=(orders)"])
async def test_an_approval_does_not_cover_a_new_definition(serve, slack, model, meddling):
    await serve()
    model.script(run('names=(old); pick() { echo "${names[@]}"; }'), run("rm -rf $(pick)"), done("over"))
    card = await slack.card(question := await slack.ask("clean up"))
    assert await slack.outcome(await slack.say(f"!run {meddling}", thread=question)) == YES
    await slack.react(card, YES)
    await slack.outcome(question)
    assert "changed since it was approved" in model.requests[-1].results[1]
