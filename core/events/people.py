"""What people say and do in a thread, and the bot's own words to them."""

from enum import StrEnum
from typing import Literal

from core.events.base import BaseEvent, stored_as
from core.text.masking.content import CommandText, OptionalText, Text
from core.values import Attachment, Call, Origin, Person, Quote, Spend, Steps, Value, Visual


class Aside(Value):
    """An aside follows the choices that were made in its conversation."""

    model: str | None
    steps: Steps | None


class Message(BaseEvent):
    type: Literal["message"] = "message"
    ref: str  # The platform's id for the message.
    author: Person
    text: Text
    had_token: bool = False  # The token was masked before the message was stored.
    earlier: tuple[Quote, ...] = ()  # What was said in the thread before, but not to the bot.
    quotes: tuple[Quote, ...] = ()  # What the message forwards, replies to or previews.
    files: tuple[Attachment, ...] = ()
    call: Call | None = None  # A manual command brings its own call, and needs no model.
    edits: bool = False  # It is the new text of an earlier message with the same ref.
    aside: Aside | None = None  # It is the copy, in an aside, of what was written under an open card.
    inherits: Spend | None = None  # The bot has made it, for a task that shares the limits of an earlier one.
    resumes: OptionalText = None  # `!continue` carries the question of the task that was cut short.
    origin: Origin | None = None
    later_runs: int = 0  # This many later runs have led to it, itself included.
    timezone: str | None = None  # It is the author's, where the platform tells.

    @property
    def asker(self) -> Person | None:
        """The author, if that is a person."""
        return None if self.origin and not self.origin.has_owner else self.author

    @property
    def topic(self) -> str:
        """The subject of the task that this message starts."""
        return self.resumes or self.text


class QuoteChanged(BaseEvent):
    """A message that the running task has read as background was edited."""

    type: Literal["quote_changed"] = "quote_changed"
    quote: Quote


class Intervention(StrEnum):
    RUN = "run"
    KEYS = "keys"
    ATTACH = "attach"
    BROWSER = "browser"
    RESET = "reset"
    UNDO = "undo"
    IMPORT = "import"


class Intervened(BaseEvent):
    """A person used the sandbox themselves."""

    type: Literal["intervened"] = "intervened"
    by: Person
    kind: Intervention = stored_as("tool")
    input: CommandText = ""
    output: Text = ""
    status: OptionalText = None  # There is no status while the person is still typing.


class FileReceived(BaseEvent):
    type: Literal["file_received"] = "file_received"
    message: int  # The seq of the message that it was attached to.
    name: str
    path: str | None = None
    problem: OptionalText = None
    shown: int | None = None  # The file holds a long message's own text, of which the model gets this many characters.
    visual: Visual | None = None
    flaw: OptionalText = None  # It seems to be a picture or a PDF, and this says why it can't be shown.

    @property
    def problem_in_words(self) -> str:
        return f"I could not take {self.name}: {self.problem}"

    @property
    def flaw_in_words(self) -> str:
        return f"I saved {self.name}, but can't look at it: {self.flaw}. A smaller PNG or JPEG, or its text, would do."


class Notice(BaseEvent):
    """The bot's own words to the thread, such as the reply to `!help`."""

    type: Literal["notice"] = "notice"
    text: Text
    is_progress: bool = False  # It says why a task waits, so a console keeps it out of the answer.
    damaged: tuple[int, ...] = ()  # The notice tells that the events with these seqs can't be read.


class NotesChanged(BaseEvent):
    type: Literal["notes_changed"] = "notes_changed"
    by: Person
    note: Text
    is_kept: bool

    @property
    def text(self) -> str:
        return f"{'I will remember' if self.is_kept else 'I have forgotten'}: {self.note}"


class ModelChosen(BaseEvent):
    type: Literal["model_chosen"] = "model_chosen"
    by: Person
    model: str  # It is named as in the settings.

    @property
    def text(self) -> str:
        return f"This thread now uses the model {self.model}."


class StepsChosen(BaseEvent):
    type: Literal["steps_chosen"] = "steps_chosen"
    by: Person
    steps: Steps

    @property
    def text(self) -> str:
        if self.steps == "summary":
            return "In this thread, a task's steps now share one message. !export has them all, and !verbose ends this."
        return "In this thread, each step is now a reply of its own."


class MuteChanged(BaseEvent):
    type: Literal["mute_changed"] = "mute_changed"
    by: Person
    is_muted: bool

    @property
    def text(self) -> str:
        if self.is_muted:
            return "Muted. In this thread I now hear only mentions and commands, until !unmute."
        return "Unmuted. Every reply in this thread is for me again."


class ExportRequested(BaseEvent):
    type: Literal["export_requested"] = "export_requested"
    format: Literal["html", "cast"]


class StopRequested(BaseEvent):
    type: Literal["stop_requested"] = "stop_requested"
    by: Person
    is_deletion: bool = False  # The task's question was deleted.
    in_browser: bool = False  # The thread has no message or emoji that shows who has stopped it.
    others: tuple[str, ...] = ()  # The ids of the other threads that the stop also went to.
