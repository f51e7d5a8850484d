"""Logs each thing that people send exactly once, however often and in whatever order it is delivered."""

from collections.abc import Collection
from functools import partial

from core.chat.inbound import ordering
from core.chat.inbound.incoming import Envelope
from core.events import Event, Message, Notice, Picked, StopRequested, TaskStarted, Voted
from core.store.inbox import OVERHEARD, REFUSED, InboxEntry, StopScope
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.values import UNKNOWN_PERSON, Person, Thread

_STOP_CAME_LATE = "A !stop from before that task was asked for came late, so I left it."


class Intake:
    """Each public method is one transaction, and does nothing for an envelope that it has seen before."""

    def __init__(self, logs: ThreadLogs) -> None:
        self._logs = logs
        self._database = logs.database

    async def accept(self, envelope: Envelope, event: Event, brings: Collection[str] = ()) -> Thread | None:
        """Returns the thread to wake. `brings` has the refs of the overheard messages that come with the event."""
        return await self._database.run(partial(self._accept, envelope=envelope, event=event, brings=brings))

    async def accept_vote(self, envelope: Envelope, thread: Thread, vote: Voted | Picked) -> None:
        await self._database.run(partial(self._accept_vote, envelope=envelope, thread=thread, vote=vote))

    async def accept_stop(
        self,
        envelope: Envelope,
        by: Person,
        only: Thread | None = None,
        is_deletion: bool = False,
        in_browser: bool = False,
    ) -> list[Thread]:
        """Returns the threads to interrupt."""
        request = StopRequested(by=by, is_deletion=is_deletion, in_browser=in_browser)
        return await self._database.run(partial(self._accept_stop, stop=envelope, request=request, only=only))

    async def refuse(self, envelope: Envelope) -> None:
        """Remembers a message that was not taken, so that a restart does not take it for a missed one."""
        await self._database.run(partial(_refuse, envelope=envelope))

    async def drop(self, envelope: Envelope) -> None:
        """Refuses a message also outside the bot's threads, where one that is read back could be taken after all."""
        await self._database.run(partial(_drop, envelope=envelope))

    async def overhear(self, envelope: Envelope) -> None:
        """Keeps the ref of a message that was not for the bot, for the thread's next request."""
        await self._database.run(partial(_overhear, envelope=envelope))

    def _accept(self, db: Transaction, envelope: Envelope, event: Event, brings: Collection[str]) -> Thread | None:
        if _is_known(db, envelope):
            return None
        thread = db.threads.get_or_create(envelope.channel, envelope.thread)
        if envelope.in_private_thread is not None:
            db.threads.set_private(thread, envelope.in_private_thread)
        if brings:
            db.overheard.remove(thread, brings)
        if isinstance(event, Message) and event.call:
            thread = db.threads.create_child(thread)
        self._record(db, envelope, thread, event)
        if isinstance(event, Message) and not event.edits:
            self._apply_overtaking_stop(db, envelope, thread)
        return thread

    def _apply_overtaking_stop(self, db: Transaction, message: Envelope, thread: Thread) -> None:
        later_stops = db.inbox.stops_sent_after(message.channel, message.sent_at)
        if stop := ordering.overtaking_stop(thread, later_stops):
            request = db.events.get(stop.thread_id, stop.seq)
            by = request.by if isinstance(request, StopRequested) else UNKNOWN_PERSON
            self._logs.record(db, thread, StopRequested(by=by))

    def _accept_vote(self, db: Transaction, envelope: Envelope, thread: Thread, vote: Voted | Picked) -> None:
        if not _is_known(db, envelope):
            self._record(db, envelope, thread, vote)

    def _accept_stop(
        self, db: Transaction, stop: Envelope, request: StopRequested, only: Thread | None
    ) -> list[Thread]:
        if _is_known(db, stop):
            return []
        if only:
            self._record(db, stop, only, request)
            return [only]
        here = db.threads.get_or_create(stop.channel, stop.thread)
        if stop.in_thread and ordering.is_stop_too_late(stop, _latest_question(db, here)):
            self._record(db, stop, here, Notice(text=_STOP_CAME_LATE))
            return [here]
        busy = db.threads.busy(stop.channel)
        entries = [] if stop.in_thread else db.inbox.of_threads(busy)
        others = ordering.others_to_stop(stop, here, busy, entries)
        for other in others:
            self._logs.record(db, other, request)
        request = request.model_copy(update={"others": tuple(other.id for other in others)})
        self._record(db, stop, here, request, stops="thread" if stop.in_thread else "channel")
        return [*others, here]

    def _record(
        self, db: Transaction, envelope: Envelope, thread: Thread, event: Event, stops: StopScope | None = None
    ) -> None:
        stored = self._logs.record(db, thread, event)
        db.inbox.add(InboxEntry(envelope.channel, envelope.ref, thread.id, stored.seq, envelope.sent_at, stops))


def joined_thread(db: Transaction, channel: str, ref: str) -> Thread | None:
    """Returns the thread if the bot has been asked something in it."""
    thread = db.threads.find(channel, ref)
    if thread and db.events.first_message_seq(thread) is not None:
        return thread
    return None


def _refuse(db: Transaction, envelope: Envelope) -> None:
    if _is_known(db, envelope):
        return
    if thread := db.threads.find(envelope.channel, envelope.thread):
        db.inbox.add(InboxEntry(envelope.channel, envelope.ref, thread.id, REFUSED, envelope.sent_at))


def _drop(db: Transaction, envelope: Envelope) -> None:
    db.threads.get_or_create(envelope.channel, envelope.thread)
    _refuse(db, envelope)


def _overhear(db: Transaction, envelope: Envelope) -> None:
    if _is_known(db, envelope):
        return
    if thread := db.threads.find(envelope.channel, envelope.thread):
        db.inbox.add(InboxEntry(envelope.channel, envelope.ref, thread.id, OVERHEARD, envelope.sent_at))
        db.overheard.add(thread, envelope.ref, envelope.sent_at)


def _is_known(db: Transaction, envelope: Envelope) -> bool:
    """Also locks the channel, so that the answer holds until the transaction ends."""
    db.lock(envelope.channel)
    return db.inbox.find(envelope.channel, envelope.ref) is not None


def _latest_question(db: Transaction, thread: Thread) -> InboxEntry | None:
    starts = [event for event in db.events.of_types([thread.id], ["task_started"]) if isinstance(event, TaskStarted)]
    return db.inbox.find(thread.channel, starts[-1].question) if starts else None
