"""The rules that threads share, as pure functions."""

import pytest

from core.events import ActionStarted, Intervened, Reply
from core.store.events import EVENT
from core.store.slots import Slot
from core.thread.interventions import threads_to_tell
from core.thread.slots import slots_to_admit
from core.values import Thread
from tests.core.script import ALICE

HERE = Thread("here", "slack:C1", "1")
TYPIST = Thread("typist", "slack:C1", "2")
OTHER = Thread("other", "slack:C1", "3")
MANUAL = Thread("manual", "slack:C1", "1", parent_id="here")


def test_slots_are_given_in_order_and_a_full_channel_holds_up_no_other():
    line = [
        Slot("running", "a", 1, is_running=True),
        Slot("channel is full", "a", 1, is_running=False),
        Slot("first", "b", 2, is_running=False),
        Slot("second", "b", 2, is_running=False),
        Slot("all is full", "c", 2, is_running=False),
    ]
    assert [slot.thread_id for slot in slots_to_admit(line, total_limit=3)] == ["first", "second"]


@pytest.mark.parametrize(
    ("kind", "status", "told"),
    [
        ("run", "exit 0", [HERE]),
        ("keys", None, [TYPIST]),
        ("keys", "at the prompt", [HERE, TYPIST]),
        ("attach", None, [TYPIST]),
        ("reset", "done", [HERE, TYPIST, OTHER]),
    ],
)
def test_an_intervention_is_told_to_the_tasks_that_it_affects(kind, status, told):
    event = Intervened(by=ALICE, kind=kind, status=status)
    assert threads_to_tell(event, HERE, TYPIST, busy=[HERE, TYPIST, OTHER, MANUAL]) == told


@pytest.mark.parametrize(
    ("event", "stored"),
    [
        (Reply(seen_through=7), {"saw": 7}),
        (Intervened(by=ALICE, kind="keys"), {"tool": "keys"}),
        (ActionStarted(call="", tool="run", thought="", input="", boot_id="b"), {"life": "b"}),
    ],
)
def test_renamed_fields_keep_their_names_on_disk(event, stored):
    data = event.model_dump(mode="json")
    assert stored.items() <= data.items()
    assert EVENT.validate_python(data) == event
