"""The audit trail, read from a thread's log: who asked, what ran, its class and who approved."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from core.events import (
    ActionEnded,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    CallRefused,
    Cleared,
    Ending,
    Event,
    Message,
    TaskStarted,
)
from core.risk.verdict import Risk
from core.text.masking.content import CommandText, Content, Text
from core.tools.registry import traits_of
from core.values import Person, Thread


class Entry(BaseModel):
    at: datetime
    channel: str
    thread: str
    asked_by: Person
    question: Text
    tool: str
    command: CommandText
    risk: Risk | None = Field(None, serialization_alias="class")  # Keys that submitted no command have none.
    reason: Annotated[str | None, Content.COMMAND] = None
    approval: str = "not needed"  # The others are pending, approved, denied, expired or withdrawn.
    decided_by: tuple[Person, ...] = ()
    ran: bool = False
    status: Annotated[str | None, Content.TEXT] = None


def audit_trail(thread: Thread, events: Sequence[Event]) -> list[Entry]:
    trail = _Trail(thread)
    for event in events:
        trail.read(event)
    return trail.entries


class _Trail:
    def __init__(self, thread: Thread) -> None:
        self.entries: list[Entry] = []
        self._thread = thread
        self._messages: dict[str, Message] = {}
        self._question_ref = ""
        self._by_approval: dict[int, Entry] = {}
        self._of_this_call: list[Entry] = []  # One call of keys may submit several lines.
        self._has_call_started = False

    def read(self, event: Event) -> None:
        match event:
            case Message():
                self._messages[event.ref] = event
            case TaskStarted():
                self._question_ref = event.question
            case ApprovalRequested():
                entry = self._add(event, event.subject, event.risk, event.reason)
                entry.approval = "pending"
                self._by_approval[event.seq] = entry
            case ApprovalDecided():
                entry = self._by_approval[event.approval]
                entry.approval = event.outcome
                entry.decided_by = event.by
            case Cleared():
                self._read_clearance(event)
            case ActionStarted():
                self._read_start(event)
            case ActionEnded() | CallRefused() | Ending():
                for entry in self._of_this_call:
                    entry.status = event.status if isinstance(event, ActionEnded) else None
                self._of_this_call = []
                self._has_call_started = False

    def _read_clearance(self, cleared: Cleared) -> None:
        if cleared.approval:
            entry = self._by_approval[cleared.approval]
        else:
            entry = self._add(cleared, cleared.subject, cleared.risk, cleared.reason)
        entry.ran = self._has_call_started
        self._of_this_call.append(entry)

    def _read_start(self, action: ActionStarted) -> None:
        self._has_call_started = True
        if traits_of(action.tool).uses_terminal:  # The gate sees only whole lines, so the keys get an entry too.
            self._of_this_call.append(self._add(action, action.input))
        for entry in self._of_this_call:
            entry.ran = True

    def _add(
        self,
        event: ApprovalRequested | Cleared | ActionStarted,
        command: str,
        risk: Risk | None = None,
        reason: str | None = None,
    ) -> Entry:
        question = self._messages[self._question_ref]
        entry = Entry(
            at=event.at,
            channel=self._thread.channel,
            thread=self._thread.id,
            asked_by=question.author,
            question=question.topic,
            tool=event.tool,
            command=command,
            risk=risk,
            reason=reason,
        )
        self.entries.append(entry)
        return entry
