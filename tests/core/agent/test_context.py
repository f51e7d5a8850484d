from core.agent.context import History
from core.events import Answered, Message, Reply, Stopped, StopRequested, TaskStarted
from core.ports.model import AssistantTurn
from core.values import Call, Person

ALICE = Person(id="1", name="alice")


def shown(*events):
    numbered = [event.model_copy(update={"seq": seq}) for seq, event in enumerate(events, 1)]
    return [list(turn.results) if isinstance(turn, AssistantTurn) else str(turn) for turn in History(numbered).turns]


def message(text):
    return Message(ref=text, author=ALICE, text=text)


def test_a_message_comes_after_the_reply_that_did_not_see_it():
    assert shown(
        message("one"),
        TaskStarted(question="one"),
        message("two"),
        Reply(seen_through=2, calls=[Call(id="a", name="done", arguments="{}")]),
        Answered(question="one", through=2, text="ok"),
    ) == ["alice: one", ["Delivered."], "alice: two"]


def test_a_stop_comes_before_the_message_that_followed_it():
    first, note, second = shown(
        message("one"),
        TaskStarted(question="one"),
        StopRequested(by=ALICE),
        message("two"),
        Stopped(question="one", through=3, text="Stopped."),
    )
    assert (first, second) == ("alice: one", "alice: two")
    assert "ended that task" in note
