"""Finds the thread that a request belongs to."""

from collections.abc import Callable
from dataclasses import dataclass

from core.ports.sandbox import Sender
from core.store.transaction import Transaction
from core.thread.state import ThreadState
from core.thread.task import Task
from core.values import Person, Thread

_MAX_CANDIDATES = 20


@dataclass(frozen=True)
class Origin:
    state: ThreadState
    sender: Sender

    @property
    def thread(self) -> Thread:
        return self.state.thread

    @property
    def task(self) -> Task | None:
        """The task that started the program. It may have ended since."""
        task = self.sender.task
        return self.state.tasks.get(task.seq) if task and task.thread == self.thread.id else None

    @property
    def asker(self) -> Person | None:
        return self.task.question.asker if self.task else None


def thread_of(db: Transaction, channel: str, sender: Sender) -> Thread | None:
    """A sandbox may name any thread, so one of another channel does not count."""
    thread = db.threads.by_id(sender.task.thread) if sender.task else None
    return thread if thread and thread.channel == channel else None


def thread_to_ask(db: Transaction, channel: str, sender: Sender, can_ask: Callable[[Thread], bool]) -> Thread | None:
    """What no task has started, such as a person's command in the terminal, goes to the latest conversation."""
    own = thread_of(db, channel, sender)
    candidates = [own] if own else db.threads.latest_public(channel, _MAX_CANDIDATES)
    return next(filter(can_ask, candidates), None)
