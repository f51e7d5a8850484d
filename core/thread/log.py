"""A thread's log, and the state that follows from reading it from the top."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

import structlog

from core import metrics
from core.errors import StoreError
from core.events import (
    ActionEnded,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    Briefed,
    CallRefused,
    Cleared,
    Ending,
    Event,
    FileReceived,
    FolderGone,
    HistoryShortened,
    Intervened,
    Message,
    Nudged,
    Reply,
    Stopped,
    StopRequested,
    TaskStarted,
    Voted,
)
from core.ports.sandbox import TaskId
from core.store.threads import Threads
from core.thread.approval import Approval
from core.values import Attachment, Call, Spend, Thread, Usage

logger = structlog.get_logger()


@dataclass(frozen=True)
class Attempt:
    """One call, and what came of it."""

    call: Call
    action: ActionStarted | None
    outcome: ActionEnded | CallRefused


@dataclass
class Task:
    id: TaskId
    question: Message
    saw: int  # The last event that it has taken in.
    started_at: datetime
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    tokens_read: int = (
        0  # By the model in its last turn, unless the history has since been cut or a person has written.
    )
    room: int | None = None  # For the history, if the model's server was found to cut what is over.
    seconds_waited: float = 0  # For approvals.
    attempts: list[Attempt] = field(default_factory=list)  # Since a person last wrote or typed.
    nudged_after: int | None = None  # How many of those there were when it was last nudged.
    blank_replies: int = 0  # In a row.
    narration: str = ""  # Text that came with the calls. The first of them shows it, if it has no thought.
    calls: list[Call] = field(default_factory=list)  # Those of the last reply that have no result yet.
    action: ActionStarted | None = None  # Logged, with no result yet.
    is_read_only: bool = False  # What the gate found of that action.
    sandboxes: set[str] = field(default_factory=set)  # The names of those that it has acted on.
    last_result: ActionEnded | None = None
    first_wait: int | None = None  # Of the steps that it has just spent only looking at the terminal.
    approval: Approval | None = None  # The latest one for the call at hand.
    denied: list[set[str]] = field(default_factory=list)  # The concerns of each action that a person denied.
    intervention: Intervened | None = None  # The last time that a person typed in the terminal.
    looked: int = 0  # The first event since then that shows the screen.
    lost_its_folder: int = 0  # The event that last said so.
    ending: Ending | None = None

    @property
    def is_by_hand(self) -> bool:
        return bool(self.question.call)

    def start_afresh(self) -> None:
        """A person has stepped in: what was a repeat may now be worth trying, and needs a message of its own."""
        self.attempts, self.nudged_after, self.first_wait = [], None, None
        self.tokens_read = 0

    def spend(self, now: datetime) -> Spend:
        seconds = (now - self.started_at).total_seconds() - self.seconds_waited
        return Spend(steps=self.steps, seconds=round(max(seconds, 0), 3), usage=self.usage)

    @property
    def has_acted(self) -> bool:
        return bool(self.action or self.last_result)


class Log:
    def __init__(self, threads: Threads, thread: Thread) -> None:
        self._threads, self.thread = threads, thread
        self.events: list[Event] = []
        self.last_task: Task | None = None
        self.briefing: Briefed | None = None
        self.unread: list[Message] = []  # No model has seen these, and no stop has dropped them.
        self.unsaved: list[tuple[Message, Attachment]] = []  # Not in the sandbox yet.
        self.stops: list[StopRequested] = []  # Not carried out yet.
        self.found: int = 0  # How many events it had when it was loaded. Later ones are of this run.

    @classmethod
    async def load(cls, threads: Threads, thread: Thread) -> Self:
        log = cls(threads, thread)
        await log.append()
        log.found = log.seq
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
        for event in await self._store(self._with_spend(events)):
            self.apply(event)
        for event in events:
            metrics.observe(event, self.events)

    async def append_to_main(self, event: Event) -> None:
        """For what the agent must hear of too, if this is an aside."""
        if self.thread.parent:
            await self._threads.add(self.thread.main, event)
        else:
            await self.append(event)

    async def _store(self, events: Sequence[Event]) -> list[Event]:
        """Waits out a failing database. Giving up would mean asking the model again, and paying for it unseen."""
        again = False
        while True:
            try:
                return await self._threads.append(self.thread, events, self.seq, again)
            except StoreError as error:
                if not events:
                    raise
                if not again:
                    logger.error("waiting for the database", cause=str(error))
                again = True
                await asyncio.sleep(1)

    def _with_spend(self, events: Sequence[Event]) -> Sequence[Event]:
        """An ending says what its task took, with any reply that is stored along with it."""
        if not (self.task and events and isinstance(ending := events[-1], Ending)):
            return events
        spend = self.task.spend(ending.at)
        usage = sum((event.usage for event in events if isinstance(event, Reply)), spend.usage)
        return [*events[:-1], ending.model_copy(update={"spend": spend.model_copy(update={"usage": usage})})]

    def apply(self, event: Event) -> None:
        self.events.append(event)
        match event:
            case Message():
                self.unread.append(event)
                if self.task:
                    self.task.start_afresh()
                if self.open_approval:
                    self.open_approval.remarks.append(event)
                self.unsaved += [(event, file) for file in event.files]
            case FileReceived():
                self.unsaved.pop(0)
            case Briefed():
                self.briefing = event
            case StopRequested():
                self.stops.append(event)
            case TaskStarted():
                question = self.unread[0]
                self.last_task = Task(
                    TaskId(self.thread.id, event.seq, self.thread.parent), question, event.seq, event.at
                )
                if question.call:
                    self.last_task.calls.append(question.call)
                    self._mark_read(event.seq)
            case Ending():
                self._mark_read(event.through)
                if isinstance(event, Stopped):
                    self.stops = [stop for stop in self.stops if stop.seq > event.through]
                if self.last_task and self._is_about(self.last_task, event):
                    self.last_task.ending = event
            case _ if self.task:
                self._advance(self.task, event)

    def _is_about(self, task: Task, ending: Ending) -> bool:
        """A thread runs one task at a time, so an ending's place in the log says that it ends that one."""
        return ending.question == task.question.ref if task.ending else ending.question is not None

    def _advance(self, task: Task, event: Event) -> None:
        match event:
            case Reply():
                self._mark_read(event.saw)
                task.saw, task.calls, task.narration = event.saw, list(event.calls), event.text.strip()
                task.usage, task.tokens_read = task.usage + event.usage, event.usage.input_tokens
                task.blank_replies = 0 if event.calls else task.blank_replies + 1
            case ActionStarted():
                task.action, task.narration = event, ""
                task.sandboxes.update(filter(None, [event.sandbox]))
                task.first_wait = (event.continues or event.seq) if (event.tool, event.input) == ("keys", "") else None
            case Intervened() if event.tool != "run":
                task.intervention, task.looked = event, event.seq if event.output else 0
                task.start_afresh()
            case HistoryShortened():
                task.tokens_read, task.room = 0, event.room or task.room
            case FolderGone():
                task.lost_its_folder = event.seq
            case Cleared():
                task.is_read_only = event.risk == "read"
            case Nudged():
                task.nudged_after = len(task.attempts)
            case ApprovalRequested():
                task.approval = Approval(event)
            case Voted() if self.open_approval:
                self.open_approval.count(event)
            case ApprovalDecided() if task.approval:
                task.approval.decision = event
                task.seconds_waited += (event.at - task.approval.request.at).total_seconds()
                if event.outcome == "denied":
                    task.denied.append(set(task.approval.request.concerns))
            case ActionEnded() | CallRefused():
                task.attempts.append(Attempt(task.calls.pop(0), task.action, event))
                task.approval = None
                task.steps += 1
                if isinstance(event, ActionEnded):
                    task.action, task.last_result = None, event
                    task.looked = task.looked or (event.seq if event.screen else 0)

    def _mark_read(self, seq: int) -> None:
        self.unread = [message for message in self.unread if message.seq > seq]
