"""Stores a thread's events, and keeps the thread's state up to date with them."""

import time
from collections.abc import Sequence

import structlog
from cachetools import TTLCache
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_fixed

from core import metrics
from core.errors import StoreError
from core.events import (
    ActionEnded,
    Announced,
    ApprovalDecided,
    CheckoutEnded,
    Ending,
    Event,
    Failed,
    Folded,
    Guided,
    Intervened,
    JobEnded,
    Message,
    ModelCall,
    ModelSwitched,
    Notice,
    Oriented,
    QuestionClosed,
    QuoteChanged,
    Reply,
    Stopped,
)
from core.store.database import Database
from core.store.transaction import Transaction
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.thread.attention import called_to_ending
from core.thread.bus import Bus, Signal
from core.thread.channel_tables import update_channel
from core.thread.salvage import apply_or_set_aside
from core.thread.state import ThreadState
from core.values import Thread, Usage

logger = structlog.get_logger()

_MAX_CACHED_LOGS = 1000
_CACHE_SECONDS = 60
_FRESH_SECONDS = 0.1
_MaskedWhenStored = (
    ActionEnded | CheckoutEnded | Intervened | Failed | Stopped | Notice | Oriented | ModelSwitched | JobEnded | Guided
)


class ThreadLogs:
    """The one way to append an event, and to get a thread's state."""

    def __init__(self, database: Database, masker: Masker) -> None:
        self.database = database
        self.masker = masker
        self.bus = Bus()
        self._cache: TTLCache[Thread, ThreadLog] = TTLCache(_MAX_CACHED_LOGS, _CACHE_SECONDS)
        database.on_failure.append(self.forget_all)

    def forget_all(self) -> None:
        """A database that comes back after an outage may have lost its last commits, as a replica can."""
        self._cache.clear()

    async def open(self, thread: Thread) -> "ThreadLog":
        """Returns the thread's log, up to date. Only the events that are new since its last use are read."""
        log = self._cache.get(thread) or ThreadLog(self, thread)
        self._cache[thread] = log  # This also renews its time in the cache.
        if log.thread.is_unposted:
            log.thread = log.state.thread = thread
        await log.catch_up()
        return log

    def record(self, db: Transaction, thread: Thread, event: Event) -> Event:
        """Appends the event as a part of the caller's transaction, and returns it as it is stored."""
        return self.record_all(db, thread, [event])[0]

    def record_all(
        self, db: Transaction, thread: Thread, events: Sequence[Event], right_after: int | None = None
    ) -> list[Event]:
        """With `right_after`, nothing is appended unless that is the seq of the thread's last event."""
        db.lock(thread.channel)
        stored = db.events.append(thread, [_without_secrets(event, self.masker) for event in events], right_after)
        for event in stored:
            update_channel(db, thread, event)
            self.bus.publish(db, Signal(thread, event.type, event))
        return stored


def _log_outage(attempt: RetryCallState) -> None:
    if attempt.attempt_number == 1 and attempt.outcome:
        logger.error("waiting for the database", cause=str(attempt.outcome.exception()))


class ThreadLog:
    """The loop and the outbox share one log, so its state can move on during any `await`."""

    def __init__(self, logs: ThreadLogs, thread: Thread) -> None:
        self._logs = logs
        self.thread = thread
        self.state = ThreadState(thread)
        self._spent_today: Usage | None = None
        self._spent_today_at = 0.0

    async def catch_up(self) -> None:
        known = self.state.seq
        self._apply(await self._logs.database.run(lambda db: db.events.after(self.thread, known)))

    async def append(self, *events: Event, if_nothing_is_new: Sequence[Event] = ()) -> None:
        """Stores the events, all or none, and catches up with whatever else has been added.

        The events of `if_nothing_is_new` follow them, but only if the log had nothing that this state lacks.
        """
        new = _with_ending_completed(self.state, [_with_its_task(self.state, event) for event in events])
        caught_up, self._spent_today = await self._store(new, if_nothing_is_new, known=list(self.state.events))
        self._spent_today_at = time.monotonic()
        self._apply(caught_up)
        for event in events:
            metrics.observe(event, self.state.events)

    async def spent_today(self) -> Usage:
        """Returns what the thread's channel has spent. After a step, that has come along with its result."""
        if self._spent_today and time.monotonic() - self._spent_today_at < _FRESH_SECONDS:
            return self._spent_today
        return await self._logs.database.run(lambda db: db.spending.today(self.thread.channel))

    @retry(retry=retry_if_exception_type(StoreError), wait=wait_fixed(1), before_sleep=_log_outage)
    async def _store(
        self, new: Sequence[Event], optional: Sequence[Event], known: Sequence[Event]
    ) -> tuple[list[Event], Usage | None]:
        """Waits out a failing database. To give up would mean asking the model again, and paying for it unseen."""

        def store(db: Transaction) -> tuple[list[Event], Usage | None]:
            caught_up = self._record(db, new, optional, known)
            return caught_up, db.spending.today(self.thread.channel) if isinstance(new[-1], ActionEnded) else None

        # After a power cut, the model is asked again and the host still has the result. Whatever leaves the bot, be
        # it an action or a post, is stored first, and that takes all earlier commits to the disk with it.
        can_be_had_again = all(
            isinstance(event, Oriented | Guided | Reply | ActionEnded) for event in [*new, *optional]
        )
        return await self._logs.database.run(store, is_durable=not can_be_had_again)

    def _record(
        self, db: Transaction, new: Sequence[Event], optional: Sequence[Event], known: Sequence[Event]
    ) -> list[Event]:
        if not is_repeat(new, known, missed=[]):
            stored = self._logs.record_all(db, self.thread, [*new, *optional], right_after=len(known))
            if stored:  # Mostly nothing has been missed.
                return stored
        db.lock(self.thread.channel)
        missed = db.events.after(self.thread, len(known))
        if is_repeat(new, known, missed):
            return missed
        return missed + self._logs.record_all(db, self.thread, new)

    def _apply(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.seq > self.state.seq:  # Another user of this log may have applied it meanwhile.
                apply_or_set_aside(self.state, event)


def is_repeat(new: Sequence[Event], known: Sequence[Event], missed: Sequence[Event]) -> bool:
    """Says whether the log has these events already, from an earlier try or from another process."""
    last = new[-1]
    # A try that seemed to fail may have been committed after all.
    if any(event.type == last.type and event.at == last.at for event in missed):
        return True
    if isinstance(last, Stopped):  # `serve` and a worker that comes back may both carry out the same stop.
        return any(isinstance(event, Stopped) and event.through >= last.through for event in [*known, *missed])
    if isinstance(last, ApprovalDecided):
        decisions = [event for event in [*known, *missed] if isinstance(event, ApprovalDecided)]
        return any(decision.approval == last.approval for decision in decisions)
    if isinstance(last, JobEnded):  # A stop may be carried out twice, as above.
        return any(isinstance(event, JobEnded) and event.number == last.number for event in missed)
    if isinstance(last, QuestionClosed):
        return any(isinstance(event, QuestionClosed) and event.question == last.question for event in [*known, *missed])
    return False


def _with_its_task(state: ThreadState, event: Event) -> Event:
    if not isinstance(event, ModelCall) or not state.last_task:
        return event
    question = state.last_task.question
    whose = {"asked_by": question.author, "is_standing": question.origin is not None}
    return event.model_copy(update={"task": state.last_task.id.seq, **whose})


def _with_ending_completed(state: ThreadState, events: Sequence[Event]) -> Sequence[Event]:
    """An ending says what its task has spent, including any reply that is stored along with it."""
    *earlier, ending = events
    if not state.task or not isinstance(ending, Ending):
        return events
    spend = state.task.spend(ending.at)
    usage = sum((event.usage for event in earlier if isinstance(event, Reply)), spend.usage)
    spend = spend.model_copy(update={"usage": usage})
    return [*earlier, ending.model_copy(update={"spend": spend, "notifies": called_to_ending(state.task, ending)})]


def _without_secrets(event: Event, masker: Masker) -> Event:
    """A command must run as it was written, so what the model says is masked only where it is shown."""
    if isinstance(event, _MaskedWhenStored):
        return masked(event, masker.hide)
    if isinstance(event, QuoteChanged | Folded | Announced):
        return masked(event, masker.hide_tokens)
    if isinstance(event, Message):
        kept = masked(event, masker.hide_tokens)
        return kept.model_copy(update={"had_token": kept.text != event.text})
    return event
