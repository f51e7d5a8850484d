import pytest

from tests import internals
from tests.fakes.model import Says, call, done, error, run

pytestmark = pytest.mark.usefixtures("fake_sandbox")


async def test_bad_calls_go_back_to_the_model_to_correct(converse, model, api):
    say = await converse()
    mistakes = [
        (
            call("bash", {"command": "ls"}),
            "Unknown tool 'bash'. The tools are: run, keys, ",
        ),
        (call("run", '{"command": "ls'), "not valid JSON"),
        (call("run", "[" * 100_000), "not valid JSON"),
        (call("run", {"cmd": "ls"}), "command: Field required"),
        (call("run", ["ls"]), "Invalid arguments"),
        (run("ls", timeout=-1), "timeout: Input should be greater than 0"),
        (call("run", '{"command": "ls", "timeout": NaN}'), "timeout"),
        (call("done", {}), "answer"),
    ]
    model.script(*(reply for reply, _ in mistakes), run("echo ok", timeout=None, thought=None), done("fine"))
    assert (await say("try")).text == "fine"
    *complaints, result = model.requests[-1].results
    for complaint, (_, expected) in zip(complaints, mistakes, strict=True):
        assert expected in complaint
    assert result == "ok\n[exit 0]"


async def test_plain_text_is_an_answer(converse, model, api):
    model.script(Says(text="Just words."))
    ending = await (await converse())("hi")
    assert (ending.type, ending.text) == ("answered", "Just words.")


async def test_an_answer_written_before_its_results_is_not_delivered(converse, model, api):
    model.script(run("false") + done("It worked."), done("It failed."))
    assert (await (await converse())("try")).text == "It failed."


async def test_nothing_runs_from_a_reply_that_was_cut_off(converse, model, api):
    model.script(Says(run("touch half").calls, cut_off=True), Says(), run("ls"), done("ok"))
    await (await converse())("try")
    assert "cut off" in model.requests[1].said[-1]
    assert "empty" in model.requests[2].said[-1]
    assert model.requests[-1].results == ["(no output)\n[exit 0]"]


async def test_a_model_that_says_nothing_is_given_up_on(converse, model):
    model.script(*[Says()] * 10)
    assert "empty" in (await (await converse())("try")).text
    assert len(model.requests) == 3


async def test_at_max_steps_it_says_what_it_has_and_can_go_on(converse, model, api):
    say = await converse("max_steps = 2")
    model.script(run("echo 1"), run("echo 2") + run("touch third"), Says(text="Two so far."), run("ls"), done("end"))
    ending = await say("count")
    assert (ending.type, ending.so_far) == ("failed", "Two so far.")
    assert "max_steps" in ending.text
    assert model.requests[-1].body["tool_choice"] == "none"
    assert (await say("go on")).text == "end"
    assert model.requests[-1].results[-1] == "(no output)\n[exit 0]"


async def test_at_max_steps_a_model_that_will_not_sum_up_runs_nothing_more(converse, model):
    say = await converse("max_steps = 1")
    model.script(run("echo '``` found'"), run("touch more"), run("ls"), error(400))
    assert "````\n``` found\n````" in (await say("count")).so_far
    assert "more" not in (await say("again")).so_far


async def test_a_full_context_is_shortened_and_keeps_what_people_said(converse, model, api):
    say = await converse()
    model.context_limit = 12000
    model.script(
        done("first answer"), *(run(f"seq {n} 300") for n in range(30)), done("second answer"), done("third answer")
    )
    await say("first question")
    assert (await say("be noisy")).text == "second answer"
    assert (await say("follow up")).text == "third answer"
    for kept in ("first question", "first answer", "be noisy", "follow up"):
        assert kept in model.requests[-1].text

    model.context_limit = 10
    assert "no longer fits" in (await say("once more")).text


async def test_text_that_no_database_takes_is_made_storable(converse, model, api):
    model.script(done("a\0b\ud800"))
    assert (await (await converse())("x\0y\udcff")).text == "a\ufffdb\ufffd"
    assert model.requests[0].said[0].endswith("x\ufffdy\ufffd")


async def test_a_fault_of_its_own_ends_the_task_and_not_the_thread(converse, model, monkeypatch):
    say = await converse()
    monkeypatch.setattr(internals.COMMAND_OUTPUT_CLEANER, lambda _: 1 / 0)
    model.script(run("true"), done("recovered"))
    assert "ZeroDivisionError" in (await say("try")).text
    assert (await say("again")).text == "recovered"
    assert "unknown" in model.requests[-1].results[0]


async def test_a_call_after_done_is_not_said_to_have_run(converse, model, api):
    say = await converse()
    model.script(done("over") + run("touch late"), done("again"))
    await say("one")
    await say("two")
    assert model.requests[-1].results == ["Delivered.", "Not run: the task ended first."]
