"""The ways in which a task ends."""

from typing import Annotated, Literal

from core.events.base import BaseEvent
from core.text.masking.content import Content, OptionalText, Text, Texts
from core.values import LinkedFile, Spend

ENDING_TYPES = ("answered", "failed", "stopped")


class Ending(BaseEvent):
    question: str | None  # The ref is as in `TaskStarted`. It is None where a stop found no task.
    through: int  # Messages after this seq were not dealt with, and begin the next task.
    text: Text
    spend: Spend | None = None
    notifies: tuple[str, ...] = ()  # The platform calls the people with these ids to the thread.


class Answered(Ending):
    type: Literal["answered"] = "answered"
    files: tuple[LinkedFile, ...] = ()
    left_running: Annotated[tuple[str, ...], Content.COMMAND] = ()  # Each has a number and a command.


class Failed(Ending):
    type: Literal["failed"] = "failed"
    so_far: Text = ""


class Stopped(Ending):
    type: Literal["stopped"] = "stopped"
    ended: Texts = ()
    survivors: Texts = ()
    unchecked: OptionalText = None  # Why the sandbox could not be asked.
    cancels_later_run: bool = False
