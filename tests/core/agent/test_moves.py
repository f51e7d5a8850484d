"""What the agent decides, on a thread's state alone."""

from datetime import timedelta

import pytest

from core.agent import moves
from core.agent.acting import obstacle_to, outcome_of_answer
from core.agent.stopping import task_to_stop
from core.agent.thinking import SumUp, check_turn
from core.events import (
    Answered,
    ApprovalDecided,
    CallRefused,
    Failed,
    FileReceived,
    Intervened,
    Nudged,
    Stopped,
    StopRequested,
    TaskStarted,
)
from core.tools.done import Done
from core.tools.run import Run
from core.tools.search.tool import Search
from core.values import Attachment, Thread, Usage
from tests.core.script import ALICE, BOB, Script, call, card, now, settings, vote


@pytest.fixture
def script():
    return Script()


def move(script, lines="", later=0):
    return moves.next_move(script.state, settings(lines), now() + timedelta(seconds=later))


def test_a_task_goes_round_think_act_observe_until_it_is_answered(script):
    assert move(script) == moves.Rest(0)
    script.say("question")
    assert move(script).question.text == "question"
    script.add(TaskStarted(question="question"))
    task = script.state.task
    assert move(script) == moves.Think(task)
    script.reply(call(), call())
    for _ in range(2):
        assert move(script) == moves.Act(task)
        script.start_action()
        assert move(script) == moves.Observe(task)
        script.end_action()
    assert move(script) == moves.Think(task)
    script.reply(text="answer")
    script.add(Answered(question="question", through=task.seen_through, text="answer"))
    assert move(script) == moves.Rest(script.state.seq)


def test_a_message_that_the_answer_did_not_see_starts_the_next_task(script):
    task = script.start_task()
    script.reply(text="answer")
    script.say("one more thing")
    script.add(Answered(question="question", through=task.seen_through, text="answer"))
    assert move(script).question.text == "one more thing"


def test_files_are_saved_before_the_model_reads_their_message(script):
    task = script.start_task(files=[Attachment(name="a.csv", url="", size=1)])
    assert move(script) == moves.SaveFile(task)
    script.add(FileReceived(message=1, name="a.csv", path="/a.csv"))
    assert move(script) == moves.Think(task)


def test_a_manual_command_never_reaches_the_model():
    script = Script(Thread("manual", "slack:C1", "1.0", parent_id="main"))
    task = script.start_task(call=call(command="ls"))
    assert move(script) == moves.Act(task)
    script.start_action()
    script.end_action()
    assert move(script) == moves.FinishManualCommand(task)


def test_a_stop_comes_before_an_approved_action(script):
    script.start_task()
    script.reply(call())
    script.add(vote(script.add(card())))
    script.add(StopRequested(by=BOB))
    assert move(script).request.by == BOB


def test_a_card_holds_its_task_until_enough_people_approve_or_it_expires(script):
    task = script.start_task()
    script.reply(call())
    approval = script.add(card(seconds=60))
    script.add(vote(approval))
    assert 0 < move(script, "approvals = 2").seconds <= 60
    assert move(script, "approvals = 2", later=61).decision.outcome == "expired"
    script.add(vote(approval, by=BOB))
    decision = move(script, "approvals = 2").decision
    assert (decision.outcome, decision.by) == ("approved", (ALICE, BOB))
    script.add(decision)
    assert move(script) == moves.Act(task)


def test_several_approvals_are_open_at_once_and_each_has_its_own_votes(script):
    task = script.start_task()
    script.reply(call())
    script.start_action()
    first = script.add(card(blocks_task=False))
    second = script.add(card(blocks_task=False))
    assert move(script) == moves.Observe(task)
    script.add(vote(second, approves=False))
    decision = move(script).decision
    assert (decision.approval, decision.outcome) == (second, "denied")
    script.add(decision)
    assert [approval.id for approval in script.state.open_approvals] == [first]
    assert task.denied_concerns == []


def test_a_thread_with_no_task_wakes_for_its_open_approval(script):
    approval = script.add(card(seconds=60, blocks_task=False))
    assert 0 < move(script).wake_in <= 60
    script.add(ApprovalDecided(approval=approval, outcome="expired"))
    assert move(script).wake_in is None


@pytest.mark.parametrize(
    ("ending", "is_stopped"),
    [
        (Answered(question="question", through=2, text=""), False),
        (Failed(question="question", through=2, text=""), True),
        (Stopped(question="question", through=2, text=""), False),
        (Stopped(question="question", through=2, text="", survivors=["sleep"]), True),
        (Stopped(question="question", through=2, text="", unchecked="no answer"), True),
    ],
)
def test_a_stop_goes_after_an_ended_task_only_if_that_may_have_left_work(script, ending, is_stopped):
    task = script.start_task()
    script.add(ending)
    script.add(StopRequested(by=ALICE))
    assert (task_to_stop(script.state, script.state.stops[0]) is task) == is_stopped


def test_an_answer_written_before_its_results_is_not_delivered(script):
    task = script.start_task()
    script.step()
    assert isinstance(outcome_of_answer(task, Done(answer="fine")), CallRefused)
    script.reply(call("done"))
    assert outcome_of_answer(task, Done(answer="fine")).text == "fine"


def test_a_call_waits_for_what_the_model_has_not_seen_and_keeps_to_the_settings(script):
    task = script.start_task()
    script.step()
    script.reply(call())

    def obstacle(action=None, lines=""):
        return obstacle_to(action or Run(command="ls"), task, script.state, settings(lines))

    assert obstacle() is None
    assert "no steps" in obstacle(lines="max_steps = 1")
    assert obstacle(Search(query="x")) is None
    assert "may not search" in obstacle(Search(query="x"), 'network = "none"')
    script.add(Intervened(by=BOB, kind="run", input="ls", status="exit 0"))
    assert obstacle() is None
    script.add(Intervened(by=BOB, kind="reset", status="done"))
    assert "bob reset the sandbox first" in obstacle()
    script.say()
    assert "new message" in obstacle()


def turn(script, lines="", used_today=0):
    usage = Usage(input_tokens=used_today)
    return check_turn(script.state.task, script.state.seq, settings(lines), usage, now())


def test_the_limits_come_before_the_model(script):
    script.start_task()
    script.step()
    assert turn(script) is None
    assert isinstance(turn(script, "max_steps = 1"), SumUp)
    assert "daily limit" in turn(script, "max_steps = 1\ndaily_tokens = 10", used_today=10).text
    for _ in range(3):
        script.reply()
    assert "empty or cut off" in turn(script).text


def test_a_repeating_task_is_nudged_and_then_ended(script):
    script.start_task()
    outcomes = []
    for _ in range(8):
        script.step("make", "error: no rule", ok=False)
        outcomes.append(turn(script))
        if isinstance(outcomes[-1], Nudged):
            script.add(outcomes[-1])
    kinds = [outcome and outcome.type for outcome in outcomes]
    assert kinds == [None, None, "nudged", None, None, "nudged", None, "failed"]
