"""Work that starts without a person: schedules, triggers and later runs."""

from typing import Literal

from pydantic import AwareDatetime

from core.events.base import BaseEvent
from core.text.masking.content import Text
from core.values import Origin, Person, Quote


class Announced(BaseEvent):
    """The bot begins a thread of its own with this message to the channel."""

    type: Literal["announced"] = "announced"
    text: Text
    notifies: tuple[str, ...] = ()
    may_stay_silent: bool = False  # It is posted only once the thread has something for people.


class ScheduleAdded(BaseEvent):
    type: Literal["schedule_added"] = "schedule_added"
    by: Person
    task: Text
    cron: str
    timezone: str


class ScheduleChanged(BaseEvent):
    type: Literal["schedule_changed"] = "schedule_changed"
    by: Person
    number: int
    task: Text
    change: Literal["removed", "resumed"]

    @property
    def text(self) -> str:
        return f"Schedule {self.number} is {self.change}: {self.task}"


class PutOff(BaseEvent):
    """The agent will go on in this thread at that time. A thread has one later run at the most."""

    type: Literal["put_off"] = "put_off"
    task: Text
    until: AwareDatetime
    number: int  # It is this many later runs since a message that was none.


class Folded(BaseEvent):
    """An alert has joined this thread, in place of starting a task of its own."""

    type: Literal["folded"] = "folded"
    origin: Origin
    headline: Text
    alert: Quote
    is_repeat: bool
