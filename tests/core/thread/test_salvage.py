"""Whichever events are lost, the log still folds, nothing begins twice, and the model's history stays whole."""

from itertools import combinations

from core.agent import moves
from core.agent.context import History
from core.events import Answered, ApprovalDecided, Stopped, StopRequested, Unreadable
from core.ports.model import AssistantTurn
from core.thread.salvage import apply_or_set_aside
from core.thread.state import ThreadState
from tests.core.script import ALICE, THREAD, Script, call, card, now, settings, vote


def three_tasks():
    """The first is stopped, the second is answered, and the third is in the middle of a command."""
    script = Script()
    script.start_task("one")
    script.step()
    stop = script.add(StopRequested(by=ALICE))
    script.add(Stopped(question="one", through=stop, text="Stopped."))
    script.start_task("two")
    script.reply(call(command="rm -rf x"))
    approval = script.add(card())
    script.add(vote(approval))
    script.add(ApprovalDecided(approval=approval, outcome="approved"))
    script.start_action()
    script.end_action()
    script.add(Answered(question="two", through=script.reply(call("done")), text="Done."))
    script.start_task("three")
    script.reply(call(command="sleep 9"))
    script.start_action()
    return script.state


def test_any_two_events_can_be_lost():
    whole = three_tasks()
    for lost in combinations(range(1, whole.seq + 1), 2):
        state = ThreadState(THREAD)
        for event in whole.events:
            stand_in = Unreadable(seq=event.seq, stored_type=event.type)
            apply_or_set_aside(state, stand_in if event.seq in lost else event)

        assert (state.seq, state.task.id, state.stops) == (whole.seq, whole.task.id, []), lost
        assert isinstance(moves.next_move(state, settings(), now()), moves.ReportDamage), lost
        assert state.task.damaged_seq or max(lost) < whole.task.id.seq, lost
        replies = [turn for turn in History(state.events).turns if isinstance(turn, AssistantTurn)]
        assert all(len(turn.results) == len(turn.reply.calls) for turn in replies[:-1]), lost
