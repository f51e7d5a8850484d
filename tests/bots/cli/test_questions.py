"""Questions in both directions, summaries and standing approvals, in the console."""

import pytest

from tests.fakes.model import call, done, run
from tests.support import until

pytestmark = pytest.mark.usefixtures("image")

REGION = call("ask", {"question": "Which region?", "options": ["eu-west", "us-east"]})


def offered(request):
    return {tool["name"] for tool in request.body["tools"]}


async def test_at_a_terminal_ask_takes_an_answer_and_a_question_about_a_card(terminal, model):
    model.script(REGION, run("rm -rf a"), done("Nothing much."), run("rm -rf b"), done("All gone."))
    tmux, see = await terminal("ask go")
    for shown, typed in (("Your answer", "2"), ("Approve?", "what is in it?")):
        await see(shown)
        tmux("send-keys", typed, "Enter")
    await until(lambda: tmux("capture-pane", "-p").count("Approve?") == 2)
    tmux("send-keys", "a", "Enter")
    await see("left 0")
    assert "About the card" in tmux("capture-pane", "-p")
    assert model.requests[1].results[0].endswith("picked: us-east")
    assert model.requests[-1].results[1:] == ["(no output)\n[exit 0]"] * 2


async def test_a_script_is_never_asked(shellhand, model):
    model.script(REGION, done("I need the region."))
    assert (await shellhand("ask", "go")).stdout == "I need the region.\n"
    assert offered(model.requests[0]).isdisjoint({"ask", "read_chat"})
    assert "nobody is there" in model.requests[1].results[0]


async def test_in_a_piped_chat_the_next_line_answers_and_the_end_stops(shellhand, model):
    model.script(run("echo quiet"), REGION, REGION)
    program = await shellhand("chat", stdin=b"!quiet\ngo\n1\n")
    assert model.requests[-1].results[-1].endswith("picked: eu-west")
    assert "❓ Which region?\n1. eu-west" in program.stdout
    assert ("  quiet\n" in program.stdout, "Stopped" in program.stdout) == (False, True)
