"""A task's start, the model's replies, and the actions that come of them."""

from typing import Any, Literal

from pydantic import Field

from core.events.base import BaseEvent, ModelCall, stored_as
from core.text.masking.content import CommandText, Text, Texts
from core.values import Call, Frame, SharedFile, Visual


class TaskStarted(BaseEvent):
    type: Literal["task_started"] = "task_started"
    question: str  # The ref of the message that began the task.


class Briefed(BaseEvent):
    """From here on, the prompt has these notes and recent tasks of the channel."""

    type: Literal["briefed"] = "briefed"
    notes: Texts
    recent: Texts
    own_notes: Texts = ()  # The agent has kept these itself.


class Oriented(BaseEvent):
    """The task opens with these facts about its day, its computer and its limits."""

    type: Literal["oriented"] = "oriented"
    message: int  # They stand before the message with this seq.
    facts: Texts


class Reply(ModelCall):
    """The model has replied."""

    type: Literal["reply"] = "reply"
    seen_through: int = stored_as("saw", default=0)  # The seq of the last event that the model was shown.
    text: Text = ""
    calls: tuple[Call, ...] = ()
    cut_off: bool = False
    is_filtered: bool = False  # The provider's content filter cut it off.
    is_commentary: bool = False  # The model has marked its words as a remark on the way, so they are no answer.
    origin: str = ""  # Only the model with this origin is sent the next two.
    items: tuple[dict[str, Any], ...] = ()  # The Responses and Messages APIs want these back as they sent them.
    reasoning: dict[str, Any] = Field(default_factory=dict)  # Chat Completions wants these fields back, unchanged.


class ModelSwitched(BaseEvent):
    """A model has failed, and the task goes on with another. Both are named as in the settings."""

    type: Literal["model_switched"] = "model_switched"
    failed: str
    model: str
    reason: Text
    is_repeat: bool = False  # The thread has been told of this very switch in this task.

    @property
    def text(self) -> str:
        return f"The model {self.failed} failed, so I go on with {self.model}. {self.reason}"


class ActionStarted(BaseEvent):
    type: Literal["action_started"] = "action_started"
    call: str
    tool: str
    thought: Text
    input: CommandText  # The command or the keys.
    continues: int | None = None  # Waits in a row share one message. This is the seq of the first.
    timeout: float | None = None  # It is killed after this many seconds.
    summary: int | None = None  # The step shows only in the one message of the task that started at this seq.
    sandbox: str | None = None  # The name is kept, since the settings may name another by the time of a stop.
    boot_id: str | None = stored_as("life", default=None)  # See `Sandbox.boot_id`.


class ActionEnded(BaseEvent):
    type: Literal["action_ended"] = "action_ended"
    action: int  # The seq of the action's start.
    ok: bool
    output: Text
    status: Text  # How the action ended, such as "exit 0".
    hidden_lines: int = 0  # This many lines were cut from the output.
    began_job: int | None = None
    ended_job: int | None = None
    file: SharedFile | None = None
    screen: Frame | None = None
    visual: Visual | None = None


class CallRefused(BaseEvent):
    """A call was not run. Only the model hears of it."""

    type: Literal["call_refused"] = "call_refused"
    reason: Text


class FolderGone(BaseEvent):
    """The thread's folder is no longer there, so the thread goes on in the home folder."""

    type: Literal["folder_gone"] = "folder_gone"
    folder: str
    home: str

    @property
    def text(self) -> str:
        return f"This thread's folder, {self.folder}, is gone. From here on its commands start in {self.home}."


class HistoryShortened(BaseEvent):
    """The model is shown less of the history from here on, to keep its context small."""

    type: Literal["history_shortened"] = "history_shortened"
    before: int  # The steps before this seq are only summed up.
    shrunk_before: int = 0  # The steps before this seq have lost most of their output.
    forgotten_before: int = 0  # The tasks before this seq are left out, with what people said in them.
    pictures_before: int = 0  # The pictures before this seq are left out.
    room: int | None = None  # A server that cuts long requests was found to take this many tokens of history.


class Summarised(ModelCall):
    """The model has summed up the steps before this seq, which the next cut leaves out."""

    type: Literal["summarised"] = "summarised"
    before: int
    text: Text  # It is empty if the reply was of no use.


class Nudged(BaseEvent):
    """The model is told that it is repeating itself."""

    type: Literal["nudged"] = "nudged"
    text: Text
