"""Everything that can happen in a thread.

Events are stored, and `ask --json` prints them, so their types and fields keep their names on disk. They refer to each
other by sequence number. Only the fields that are marked as content, with `Text` and its like, are ever masked.
"""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field

from core.risk.verdict import Risk
from core.text.masking.content import CommandText, Content, OptionalText, Text, Texts
from core.values import Attachment, Call, Frame, LinkedFile, Membership, Person, Quote, SharedFile, Spend, Usage, Value


def _stored_as(name: str, *, default: Any = ...) -> Any:
    """Declares a field that has another name on disk."""
    return Field(default, validation_alias=name, serialization_alias=name)


class _Event(Value):
    seq: int = 0  # The store numbers each thread's events from 1.
    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


class Message(_Event):
    type: Literal["message"] = "message"
    ref: str  # The platform's id for the message.
    author: Person
    text: Text
    had_token: bool = False  # The token was masked before the message was stored.
    earlier: tuple[Quote, ...] = ()  # What was said in the thread before, but not to the bot.
    quotes: tuple[Quote, ...] = ()  # What the message forwards, replies to or previews.
    files: tuple[Attachment, ...] = ()
    call: Call | None = None  # A manual command brings its own call, and needs no model.
    resumes: OptionalText = None  # `!continue` carries the question of the task that was cut short.

    @property
    def topic(self) -> str:
        """The subject of the task that this message starts."""
        return self.resumes or self.text


class Intervention(StrEnum):
    RUN = "run"
    KEYS = "keys"
    ATTACH = "attach"
    RESET = "reset"


class Intervened(_Event):
    """A person used the sandbox themselves."""

    type: Literal["intervened"] = "intervened"
    by: Person
    kind: Intervention = _stored_as("tool")
    input: CommandText = ""
    output: Text = ""
    status: OptionalText = None  # There is no status while the person is still typing.


class FileReceived(_Event):
    type: Literal["file_received"] = "file_received"
    message: int  # The seq of the message that it was attached to.
    name: str
    path: str | None = None
    problem: OptionalText = None
    shown: int | None = None  # The file holds a long message's own text, of which the model gets this many characters.


class TaskStarted(_Event):
    type: Literal["task_started"] = "task_started"
    question: str  # The ref of the message that began the task.


class Briefed(_Event):
    """From here on, the prompt has these notes and recent tasks of the channel."""

    type: Literal["briefed"] = "briefed"
    notes: Texts
    recent: Texts


class Reply(_Event):
    """The model has replied."""

    type: Literal["reply"] = "reply"
    seen_through: int = _stored_as("saw", default=0)  # The seq of the last event that the model was shown.
    text: Text = ""
    calls: tuple[Call, ...] = ()
    cut_off: bool = False
    is_filtered: bool = False  # The provider's content filter cut it off.
    is_commentary: bool = False  # The model has marked its words as a remark on the way, so they are no answer.
    usage: Usage = Usage()
    items: tuple[dict[str, Any], ...] = ()  # The Responses API wants these back as it sent them.
    reasoning: dict[str, Any] = Field(default_factory=dict)  # Chat Completions wants these fields back, unchanged.


class ActionStarted(_Event):
    type: Literal["action_started"] = "action_started"
    call: str
    tool: str
    thought: Text
    input: CommandText  # The command or the keys.
    continues: int | None = None  # Waits in a row share one message. This is the seq of the first.
    sandbox: str | None = None  # The name is kept, since the settings may name another by the time of a stop.
    boot_id: str | None = _stored_as("life", default=None)  # See `Sandbox.boot_id`.


class ActionEnded(_Event):
    type: Literal["action_ended"] = "action_ended"
    action: int  # The seq of the action's start.
    ok: bool
    output: Text
    status: Text  # How the action ended, such as "exit 0".
    hidden_lines: int = 0  # This many lines were cut from the output.
    file: SharedFile | None = None
    screen: Frame | None = None


class ApprovalRequested(_Event):
    """A card asks people to approve an action. This event's seq is the approval's id."""

    type: Literal["approval_requested"] = "approval_requested"
    tool: str
    thought: Text
    subject: CommandText  # The command, or the line that Enter would submit.
    risk: Risk
    reason: CommandText
    sandbox: str
    typed_into: Annotated[str | None, Content.COMMAND] = None
    folder: str | None = None
    repositories: Texts = ()  # One line describes each repository.
    variables: Texts = ()  # The variables that the action reads, each as NAME=value.
    definitions: Annotated[tuple[str, ...], Content.COMMAND] = ()  # The thread's functions and aliases that it runs.
    approvers: tuple[str, ...] | None  # None stands for everyone whom the platform vouches for.
    needed: int  # This many different people must approve.
    expires_at: datetime
    part: int  # Keys may hold several Enters. This is the index of the one in question.
    concerns: Annotated[tuple[str, ...], Content.COMMAND]  # The parts of the command that need approval.
    fingerprint: str  # It covers all that was judged, so that an approval releases nothing else.
    blocks_task: bool = True  # If not, the task goes on, and whoever opened the card waits for it.


class Voted(_Event):
    type: Literal["voted"] = "voted"
    approval: int  # The approval's id.
    by: Person
    membership: Membership | None = None  # Votes of database schema 4 lack this.
    emoji: str
    approves: bool
    taken_back: bool = False
    sent_at: int | None = None  # The time is by the platform's clock, where that is known.


class ApprovalDecided(_Event):
    type: Literal["approval_decided"] = "approval_decided"
    approval: int
    outcome: Literal["approved", "denied", "expired", "withdrawn"]
    by: tuple[Person, ...] = ()


class Cleared(_Event):
    """The risk gate has let a command through."""

    type: Literal["cleared"] = "cleared"
    tool: str
    subject: CommandText
    risk: Risk
    reason: CommandText
    approval: int | None


class CallRefused(_Event):
    """A call was not run. Only the model hears of it."""

    type: Literal["call_refused"] = "call_refused"
    reason: Text


class FolderGone(_Event):
    """The thread's folder is no longer there, so the thread goes on in the home folder."""

    type: Literal["folder_gone"] = "folder_gone"
    folder: str
    home: str

    @property
    def text(self) -> str:
        return f"This thread's folder, {self.folder}, is gone. From here on its commands start in {self.home}."


class HistoryShortened(_Event):
    """The model is shown less of the history from here on, to keep its context small."""

    type: Literal["history_shortened"] = "history_shortened"
    before: int  # The steps before this seq are only listed.
    shrunk_before: int = 0  # The steps before this seq have lost most of their output.
    forgotten_before: int = 0  # The tasks before this seq are left out, with what people said in them.
    room: int | None = None  # A server that cuts long requests was found to take this many tokens of history.


class Nudged(_Event):
    """The model is told that it is repeating itself."""

    type: Literal["nudged"] = "nudged"
    text: Text


class Notice(_Event):
    """The bot's own words to the thread, such as the reply to `!help`."""

    type: Literal["notice"] = "notice"
    text: Text
    is_progress: bool = False  # It says why a task waits, so a console keeps it out of the answer.
    damaged: tuple[int, ...] = ()  # The notice tells that the events with these seqs can't be read.


class NotesChanged(_Event):
    type: Literal["notes_changed"] = "notes_changed"
    by: Person
    note: Text
    is_kept: bool

    @property
    def text(self) -> str:
        return f"{'I will remember' if self.is_kept else 'I have forgotten'}: {self.note}"


class ExportRequested(_Event):
    type: Literal["export_requested"] = "export_requested"
    format: Literal["html", "cast"]


class StopRequested(_Event):
    type: Literal["stop_requested"] = "stop_requested"
    by: Person
    others: tuple[str, ...] = ()  # The ids of the other threads that the stop also went to.


class Ending(_Event):
    question: str | None  # The ref is as in `TaskStarted`. It is None where a stop found no task.
    through: int  # Messages after this seq were not dealt with, and begin the next task.
    text: Text
    spend: Spend | None = None


class Answered(Ending):
    type: Literal["answered"] = "answered"
    files: tuple[LinkedFile, ...] = ()


class Failed(Ending):
    type: Literal["failed"] = "failed"
    so_far: Text = ""


class Stopped(Ending):
    type: Literal["stopped"] = "stopped"
    ended: Texts = ()
    survivors: Texts = ()
    unchecked: OptionalText = None  # Why the sandbox could not be asked.


class Unreadable(_Event):
    """Stands in for an event that is damaged or missing, or does not fit those before it. It is never stored."""

    type: Literal["unreadable"] = "unreadable"
    stored_type: str | None = None


Event = Annotated[
    Message
    | Intervened
    | FileReceived
    | TaskStarted
    | Briefed
    | Reply
    | ActionStarted
    | ActionEnded
    | ApprovalRequested
    | Voted
    | ApprovalDecided
    | Cleared
    | CallRefused
    | FolderGone
    | HistoryShortened
    | Nudged
    | Notice
    | NotesChanged
    | ExportRequested
    | StopRequested
    | Answered
    | Failed
    | Stopped
    | Unreadable,
    Field(discriminator="type"),
]
