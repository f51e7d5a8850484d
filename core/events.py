"""Everything that can happen in a thread. These are stored, and printed by `ask --json`: keep them readable.

Only the fields that are marked as content, with `Text` and its like, are ever masked.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from core.risk.verdict import Risk
from core.text.masking.content import CommandText, Content, Text
from core.values import Attachment, Call, Frame, Membership, Person, Quote, SharedFile, Spend, Usage, Value

Texts = Annotated[tuple[str, ...], Content.TEXT]


class _Event(Value):
    seq: int = 0  # Its place in the thread's log, from 1. The store sets it.
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Message(_Event):
    type: Literal["message"] = "message"
    ref: str  # The platform's id for it.
    author: Person
    text: Text
    had_token: bool = False  # It was masked before the message was stored.
    earlier: tuple[Quote, ...] = ()  # What the thread said before the bot was called into it.
    files: tuple[Attachment, ...] = ()
    call: Call | None = None  # What its author wants done, with no model.
    resumes: Annotated[str | None, Content.TEXT] = None  # For `!continue`, the question of the task that was cut short.

    @property
    def topic(self) -> str:
        """What a task that it starts is about."""
        return self.resumes or self.text


class Intervened(_Event):
    """A person used the sandbox themselves."""

    type: Literal["intervened"] = "intervened"
    by: Person
    tool: Literal["run", "keys", "attach", "reset"]
    input: CommandText = ""
    output: Text = ""
    status: Annotated[str | None, Content.TEXT] = None  # None while they are still at it.


class FileReceived(_Event):
    type: Literal["file_received"] = "file_received"
    message: int
    name: str
    path: str | None = None
    problem: Annotated[str | None, Content.TEXT] = None


class TaskStarted(_Event):
    type: Literal["task_started"] = "task_started"
    question: str  # The ref of the message that began it.


class Briefed(_Event):
    """What the thread's tasks are told of the channel, from here on."""

    type: Literal["briefed"] = "briefed"
    notes: Texts
    recent: Texts


class Reply(_Event):
    """What the model said."""

    type: Literal["reply"] = "reply"
    saw: int = 0  # The last event that the model had been shown.
    text: Text = ""
    calls: tuple[Call, ...] = ()
    cut_off: bool = False
    usage: Usage = Usage()
    items: tuple[dict[str, Any], ...] = ()  # The Responses API wants these back as it sent them.


class ActionStarted(_Event):
    type: Literal["action_started"] = "action_started"
    call: str
    tool: str
    thought: Text
    input: CommandText  # The command or the keys.
    continues: int | None = None  # The first of the waits that it follows. They share a message.
    sandbox: str | None = None  # Its name, since the settings may name another by the time of a stop.
    life: str | None = None  # The sandbox's, as it was then.


class ActionEnded(_Event):
    type: Literal["action_ended"] = "action_ended"
    action: int  # The seq of its start.
    ok: bool
    output: Text
    status: Text  # How it ended, such as "exit 0".
    hidden_lines: int = 0  # How many more lines the output had than are here.
    file: SharedFile | None = None
    screen: Frame | None = None


class ApprovalRequested(_Event):
    type: Literal["approval_requested"] = "approval_requested"
    tool: str
    thought: Text
    subject: CommandText  # The command, or the line that Enter would submit.
    risk: Risk
    reason: CommandText
    sandbox: str
    typed_into: Annotated[str | None, Content.COMMAND] = None
    folder: str | None = None
    repositories: Texts = ()  # Each in a line.
    variables: Texts = ()  # Those that it reads, each as NAME=value.
    approvers: tuple[str, ...] | None  # None for those whom the platform vouches for.
    needed: int
    expires_at: datetime
    part: int  # Which Enter of the keys it is for.
    concerns: Annotated[tuple[str, ...], Content.COMMAND]  # The parts of the command that need it.
    fingerprint: str  # Of all that was judged, so that an approval releases nothing else.


class Voted(_Event):
    type: Literal["voted"] = "voted"
    approval: int  # The seq of its request.
    by: Person
    standing: Membership | None = None  # None for a vote from before this was stored.
    emoji: str
    approves: bool
    taken_back: bool = False
    sent_at: int | None = None  # By the platform's clock, where it is known.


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
    """A call that was not run. Only the model hears of it."""

    type: Literal["call_refused"] = "call_refused"
    reason: Text


class FolderGone(_Event):
    """The thread's folder is no longer there, so it goes on in the home folder."""

    type: Literal["folder_gone"] = "folder_gone"
    folder: str
    home: str

    @property
    def text(self) -> str:
        return f"This thread's folder, {self.folder}, is gone. From here on its commands start in {self.home}."


class HistoryShortened(_Event):
    """To keep the model's context small."""

    type: Literal["history_shortened"] = "history_shortened"
    before: int  # The steps before this point are only listed,
    shrunk_before: int = 0  # and those before this one have lost most of their output.
    room: int | None = None  # The tokens that the server was found to have for the history, if it cuts what is over.


class Nudged(_Event):
    """The model is told that it is repeating itself."""

    type: Literal["nudged"] = "nudged"
    text: Text


class Notice(_Event):
    """The bot's own words to the thread, such as the reply to `!help`."""

    type: Literal["notice"] = "notice"
    text: Text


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
    others: tuple[str, ...] = ()  # The ids of the threads and asides that it also went to.


class Ending(_Event):
    question: str | None  # As in `TaskStarted`. None where a stop found no task.
    through: int  # Messages after this event were not dealt with, and begin the next task.
    text: Text
    spend: Spend | None = None


class Answered(Ending):
    type: Literal["answered"] = "answered"


class Failed(Ending):
    type: Literal["failed"] = "failed"
    so_far: Text = ""


class Stopped(Ending):
    type: Literal["stopped"] = "stopped"
    ended: Texts = ()
    survivors: Texts = ()
    unchecked: Annotated[str | None, Content.TEXT] = None  # Why the sandbox could not be asked.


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
    | Stopped,
    Field(discriminator="type"),
]
EVENT: TypeAdapter[Event] = TypeAdapter(Event)
CommandReply = Notice | NotesChanged | ExportRequested  # What a command that starts no task leads to.
