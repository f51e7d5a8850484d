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
from core.values import Person, Thread


class Entry(BaseModel):
    at: datetime
    channel: str
    thread: str
    asked_by: Person
    question: Text
    tool: str
    command: CommandText
    risk: Risk | None = Field(None, serialization_alias="class")  # None for keys that submitted no command.
    reason: Annotated[str | None, Content.COMMAND] = None
    approval: str = "not needed"  # Or pending, approved, denied, expired or withdrawn.
    decided_by: tuple[Person, ...] = ()
    ran: bool = False
    status: Annotated[str | None, Content.TEXT] = None


def entries(thread: Thread, events: Sequence[Event]) -> list[Entry]:
    messages = {event.ref: event for event in events if isinstance(event, Message)}
    found: list[Entry] = []
    asked: dict[int, Entry] = {}
    of_this_call: list[Entry] = []
    started: ActionStarted | None = None

    def add(event: Event, tool: str, command: str, risk: Risk | None = None, reason: str | None = None) -> Entry:
        where = {"at": event.at, "channel": thread.channel, "thread": thread.id}
        why = {"asked_by": question.author, "question": question.topic}
        found.append(
            Entry.model_validate({**where, **why, "tool": tool, "command": command, "risk": risk, "reason": reason})
        )
        return found[-1]

    for event in events:
        match event:
            case TaskStarted():
                question = messages[event.question]
            case ApprovalRequested():
                asked[event.seq] = add(event, event.tool, event.subject, event.risk, event.reason)
                asked[event.seq].approval = "pending"
            case ApprovalDecided():
                asked[event.approval].approval, asked[event.approval].decided_by = event.outcome, event.by
            case Cleared():
                entry = asked.get(event.approval or 0) or add(
                    event, event.tool, event.subject, event.risk, event.reason
                )
                entry.ran = bool(started)
                of_this_call.append(entry)
            case ActionStarted():
                started = event
                if event.tool == "keys":
                    of_this_call.append(add(event, event.tool, event.input))
                for entry in of_this_call:
                    entry.ran = True
            case ActionEnded() | CallRefused() | Ending():
                for entry in of_this_call:
                    entry.status = event.status if isinstance(event, ActionEnded) else None
                of_this_call, started = [], None
    return found
