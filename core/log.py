"""A thread's log, and the state that follows from reading it from the top."""

from dataclasses import dataclass, field
from typing import Self

from core.approval import Approval
from core.events import (
    ActionEnded,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    Attachment,
    Call,
    CallRefused,
    Ending,
    Event,
    FileReceived,
    Intervened,
    Message,
    Reply,
    Stopped,
    StopRequested,
    TaskStarted,
    Voted,
)
from core.ports import TaskId, Thread
from core.store.threads import Threads


@dataclass
class Task:
    id: TaskId
    question: Message
    saw: int  # The last event that it has taken in.
    steps: int = 0
    blank_replies: int = 0  # In a row.
    narration: str = ""  # Text that came with the calls. The first of them shows it, if it has no thought.
    calls: list[Call] = field(default_factory=list)  # Those of the last reply that have no result yet.
    action: ActionStarted | None = None  # Logged, with no result yet.
    last_result: ActionEnded | None = None
    first_wait: int | None = None  # Of the steps that it has just spent only looking at the terminal.
    approval: Approval | None = None  # The latest one for the call at hand.
    denied: list[set[str]] = field(default_factory=list)  # The concerns of each action that was denied.
    intervention: Intervened | None = None  # The last time that a person typed in the terminal.
    looked: int = 0  # The first event since then that shows the screen.
    ending: Ending | None = None

    @property
    def is_by_hand(self) -> bool:
        return bool(self.question.call)

    @property
    def has_acted(self) -> bool:
        return bool(self.action or self.last_result)


class Log:
    def __init__(self, threads: Threads, thread: Thread) -> None:
        self._threads, self.thread = threads, thread
        self.events: list[Event] = []
        self.last_task: Task | None = None
        self.unread: list[Message] = []  # No model has seen these, and no stop has dropped them.
        self.unsaved: list[tuple[Message, Attachment]] = []  # Not in the sandbox yet.
        self.stops: list[StopRequested] = []  # Not carried out yet.

    @classmethod
    async def load(cls, threads: Threads, thread: Thread) -> Self:
        log = cls(threads, thread)
        await log.append()
        return log

    @property
    def seq(self) -> int:
        return len(self.events)

    @property
    def task(self) -> Task | None:
        """The one that is running."""
        return self.last_task if self.last_task and not self.last_task.ending else None

    @property
    def open_approval(self) -> Approval | None:
        approval = self.task.approval if self.task else None
        return approval if approval and not approval.decision else None

    async def append(self, *events: Event) -> None:
        """Stores the events, all or none, and catches up with whatever else has been added."""
        for event in await self._threads.append(self.thread, events, self.seq):
            self.apply(event)

    def apply(self, event: Event) -> None:
        self.events.append(event)
        match event:
            case Message():
                self.unread.append(event)
                if self.task:
                    self.task.first_wait = None  # Their message would be above this one.
                if self.open_approval:
                    self.open_approval.remarks.append(event)
                self.unsaved += [(event, file) for file in event.files]
            case FileReceived():
                self.unsaved.pop(0)
            case StopRequested():
                self.stops.append(event)
            case TaskStarted():
                question = self.unread[0]
                self.last_task = Task(TaskId(self.thread.id, event.seq, self.thread.parent), question, saw=event.seq)
                if question.call:
                    self.last_task.calls.append(question.call)
                    self._mark_read(event.seq)
            case Ending():
                self._mark_read(event.through)
                if isinstance(event, Stopped):
                    self.stops = [stop for stop in self.stops if stop.seq > event.through]
                if self.last_task and event.question == self.last_task.question.ref:
                    self.last_task.ending = event
            case _ if self.task:
                self._advance(self.task, event)

    def _advance(self, task: Task, event: Event) -> None:
        match event:
            case Reply():
                self._mark_read(event.saw)
                task.saw, task.calls, task.narration = event.saw, list(event.calls), event.text.strip()
                task.blank_replies = 0 if event.calls else task.blank_replies + 1
            case ActionStarted():
                task.action, task.narration = event, ""
                task.first_wait = (event.continues or event.seq) if (event.tool, event.input) == ("keys", "") else None
            case Intervened() if event.tool != "run":
                task.intervention, task.looked, task.first_wait = event, event.seq if event.output else 0, None
            case ApprovalRequested():
                task.approval = Approval(event)
            case Voted() if self.open_approval:
                self.open_approval.count(event)
            case ApprovalDecided() if task.approval:
                task.approval.decision = event
                if event.outcome != "approved":
                    task.denied.append(set(task.approval.request.concerns))
            case ActionEnded() | CallRefused():
                task.calls.pop(0)
                task.approval = None
                task.steps += 1
                if isinstance(event, ActionEnded):
                    task.action, task.last_result = None, event
                    task.looked = task.looked or (event.seq if event.screen else 0)

    def _mark_read(self, seq: int) -> None:
        self.unread = [message for message in self.unread if message.seq > seq]
