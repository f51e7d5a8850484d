"""What all events have in common."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from core.values import Person, Usage, Value


def stored_as(name: str, *, default: Any = ...) -> Any:
    """Declares a field that has another name on disk."""
    return Field(default, validation_alias=name, serialization_alias=name)


class BaseEvent(Value):
    seq: int = 0  # The store numbers each thread's events from 1.
    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


class ModelCall(BaseEvent):
    """A model has been asked, and that has cost something."""

    usage: Usage = Usage()
    model: str = ""  # Its id on its server. Events of database schema 7 and before lack this.
    # These say whose spending it is. Events of database schema 8 and before lack them.
    task: int = 0
    asked_by: Person | None = None
    is_standing: bool = False


class Unreadable(BaseEvent):
    """Stands in for an event that is damaged or missing, or does not fit those before it. It is never stored."""

    type: Literal["unreadable"] = "unreadable"
    stored_type: str | None = None
