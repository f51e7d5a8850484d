"""Everything that can happen in a thread.

Events are stored, and `ask --json` prints them, so their types and fields keep their names on disk. They refer to each
other by sequence number. Only the fields that are marked as content, with `Text` and its like, are ever masked.
"""

from typing import Annotated

from pydantic import Field

from core.events.approvals import ActionKind, ApprovalDecided, ApprovalRequested, Cleared, HeldWrite, Voted
from core.events.base import ModelCall, Unreadable
from core.events.browser import KeyboardMoved, LinkOpened, LinkRequested
from core.events.checkouts import CheckoutEnded, CheckoutStarted, Worktree
from core.events.endings import ENDING_TYPES, Answered, Ending, Failed, Stopped
from core.events.jobs import JobEnded
from core.events.know_how import Equipped, Guide, Guided, Learned, McpTool, Skill
from core.events.people import (
    Aside,
    ExportRequested,
    FileReceived,
    Intervened,
    Intervention,
    Message,
    ModelChosen,
    MuteChanged,
    NotesChanged,
    Notice,
    QuoteChanged,
    StepsChosen,
    StopRequested,
)
from core.events.questions import AsideAnswered, AsideOpened, Asked, Picked, QuestionClosed
from core.events.standing import Announced, Folded, PutOff, ScheduleAdded, ScheduleChanged
from core.events.steps import (
    ActionEnded,
    ActionStarted,
    Briefed,
    CallRefused,
    FolderGone,
    HistoryShortened,
    ModelSwitched,
    Nudged,
    Oriented,
    Reply,
    Summarised,
    TaskStarted,
)

__all__ = [
    "ENDING_TYPES",
    "ActionEnded",
    "ActionKind",
    "ActionStarted",
    "Announced",
    "Answered",
    "ApprovalDecided",
    "ApprovalRequested",
    "Aside",
    "AsideAnswered",
    "AsideOpened",
    "Asked",
    "Briefed",
    "CallRefused",
    "CheckoutEnded",
    "CheckoutStarted",
    "Cleared",
    "Ending",
    "Equipped",
    "Event",
    "ExportRequested",
    "Failed",
    "FileReceived",
    "Folded",
    "FolderGone",
    "Guide",
    "Guided",
    "HeldWrite",
    "HistoryShortened",
    "Intervened",
    "Intervention",
    "JobEnded",
    "KeyboardMoved",
    "Learned",
    "LinkOpened",
    "LinkRequested",
    "McpTool",
    "Message",
    "ModelCall",
    "ModelChosen",
    "ModelSwitched",
    "MuteChanged",
    "NotesChanged",
    "Notice",
    "Nudged",
    "Oriented",
    "Picked",
    "PutOff",
    "QuestionClosed",
    "QuoteChanged",
    "Reply",
    "ScheduleAdded",
    "ScheduleChanged",
    "Skill",
    "StepsChosen",
    "StopRequested",
    "Stopped",
    "Summarised",
    "TaskStarted",
    "Unreadable",
    "Voted",
    "Worktree",
]

Event = Annotated[
    Message
    | QuoteChanged
    | Intervened
    | FileReceived
    | TaskStarted
    | Briefed
    | CheckoutStarted
    | CheckoutEnded
    | Oriented
    | Equipped
    | Guided
    | Learned
    | Reply
    | ModelSwitched
    | ModelChosen
    | StepsChosen
    | MuteChanged
    | Summarised
    | ActionStarted
    | ActionEnded
    | ApprovalRequested
    | Voted
    | ApprovalDecided
    | JobEnded
    | Announced
    | ScheduleAdded
    | ScheduleChanged
    | PutOff
    | Folded
    | Cleared
    | Asked
    | Picked
    | QuestionClosed
    | AsideOpened
    | AsideAnswered
    | CallRefused
    | FolderGone
    | HistoryShortened
    | Nudged
    | Notice
    | NotesChanged
    | ExportRequested
    | LinkRequested
    | LinkOpened
    | KeyboardMoved
    | StopRequested
    | Answered
    | Failed
    | Stopped
    | Unreadable,
    Field(discriminator="type"),
]
