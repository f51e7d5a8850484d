"""What people have sent: each thing is logged once, however often and in whatever order it is delivered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa

from core.events import Event, Message, Notice, StopRequested, Voted
from core.store.database import Queries, lock, transaction
from core.store.tables import IS_BUSY, events, inbox, posts, threads
from core.store.threads import append_event, open_aside, open_thread, read_event, select_threads
from core.values import Person, Thread


@dataclass(frozen=True)
class Arrival:
    channel: str
    thread: str  # The ref of the thread that it is in, or that it starts.
    ref: str
    sent_at: int  # Any number that grows with the platform's clock.
    in_private_thread: bool | None = field(default=None, kw_only=True)  # None where the platform did not say.

    @property
    def in_thread(self) -> bool:
        return self.thread != self.ref


A = TypeVar("A", bound=Arrival)


class Arrivals(Queries):
    @transaction
    def has_joined(self, db: sa.Connection, channel: str, thread: str) -> bool:
        """Whether the bot has been asked something in this thread."""
        asked = sa.exists().where(events.c.thread_id == threads.c.id, events.c.type == "message")
        return bool(select_threads(db, threads.c.channel == channel, threads.c.ref == thread, asked))

    @transaction
    def thread_of(self, db: sa.Connection, channel: str, ref: str) -> Thread | None:
        """The thread of a message to the bot, or from it."""
        holders = sa.union(
            sa.select(inbox.c.thread_id).where(inbox.c.channel == channel, inbox.c.ref == ref),
            sa.select(posts.c.thread_id).where(posts.c.ref == ref),
        )
        return next(iter(select_threads(db, threads.c.channel == channel, threads.c.id.in_(holders))), None)

    @transaction
    def asker(self, db: sa.Connection, channel: str, user: str) -> Person | None:
        """The user, if they have written in a thread of this channel that is at work."""
        # Not picked out in SQL: PostgreSQL's JSON operators refuse a document with a NUL anywhere in it.
        said = (
            sa.select(events.c.data)
            .join(threads)
            .where(threads.c.channel == channel, IS_BUSY, events.c.type == "message")
        )
        return next((Person(**data["author"]) for data in db.scalars(said) if data["author"]["id"] == user), None)

    @transaction
    def lately_active(self, db: sa.Connection, platform: str, since: datetime, most: int) -> list[Thread]:
        """All that are at work, and then at most that many others."""
        main, ours = sa.func.coalesce(threads.c.parent_id, threads.c.id), threads.c.channel.startswith(f"{platform}:")
        busy = db.scalars(sa.select(main).where(ours, IS_BUSY)).all()
        recent = sa.select(main).where(ours, threads.c.active_at > int(since.timestamp())).group_by(main)
        ids = [*busy, *db.scalars(recent.order_by(sa.func.max(threads.c.active_at).desc()).limit(most))]
        found = {thread.id: thread for thread in select_threads(db, threads.c.id.in_(ids))}
        return [found[name] for name in dict.fromkeys(ids) if name in found]

    @transaction
    def unseen(self, db: sa.Connection, thread: Thread, found: Sequence[A]) -> list[A]:
        """Those that came after the bot had joined the thread, and that it has not dealt with."""
        logs = sa.select(threads.c.id).where((threads.c.id == thread.id) | (threads.c.parent_id == thread.id))
        seen = db.execute(sa.select(inbox).where(inbox.c.thread_id.in_(logs), inbox.c.sent_at > 0)).all()
        question = db.scalar(sa.select(sa.func.min(events.c.seq)).filter_by(thread_id=thread.id, type="message"))
        first = [row for row in seen if (row.thread_id, row.seq) == (thread.id, question)] or seen
        since, refs = min((row.sent_at for row in first), default=math.inf), {row.ref for row in seen}
        return [arrival for arrival in found if arrival.sent_at > since and arrival.ref not in refs]

    @transaction
    def refuse(self, db: sa.Connection, arrival: Arrival) -> None:
        """So that it is not taken for a missed message after a restart."""
        where = (threads.c.channel == arrival.channel, threads.c.ref == arrival.thread)
        if not _is_known(db, arrival) and (found := select_threads(db, *where)):
            _note(db, arrival, found[0], seq=0)

    @transaction
    def accept(self, db: sa.Connection, arrival: Arrival, event: Event) -> Thread | None:
        """None if it has been accepted before."""
        if _is_known(db, arrival):
            return None
        thread = open_thread(db, arrival.channel, arrival.thread)
        if arrival.in_private_thread is not None:
            db.execute(threads.update().filter_by(id=thread.id).values(is_private=arrival.in_private_thread))
        if isinstance(event, Message) and event.call:
            thread = open_aside(db, thread)
        _log(db, arrival, thread, event)
        if isinstance(event, Message) and (stopper := _overtaken_by(db, arrival, thread)):
            append_event(db, thread, StopRequested(by=stopper))
        return thread

    @transaction
    def accept_vote(self, db: sa.Connection, arrival: Arrival, thread: Thread, vote: Voted) -> None:
        if not _is_known(db, arrival):
            _log(db, arrival, thread, vote)

    @transaction
    def accept_stop(self, db: sa.Connection, arrival: Arrival, by: Person, only: Thread | None = None) -> list[Thread]:
        """Returns the threads to interrupt."""
        if _is_known(db, arrival):
            return []
        if only:
            _log(db, arrival, only, StopRequested(by=by))
            return [only]
        thread = open_thread(db, arrival.channel, arrival.thread)
        if arrival.in_thread and _predates_the_task(db, arrival, thread):
            _log(
                db, arrival, thread, Notice(text="A !stop from before that task was asked for came late, so I left it.")
            )
            return [thread]
        if arrival.in_thread:
            others = select_threads(db, threads.c.parent_id == thread.id, IS_BUSY)
        else:  # Slack may deliver a stop minutes late.
            began_before = sa.exists().where(inbox.c.thread_id == threads.c.id, inbox.c.sent_at < arrival.sent_at)
            others = select_threads(db, threads.c.channel == arrival.channel, IS_BUSY, began_before)
        for other in others:
            append_event(db, other, StopRequested(by=by))
        request = StopRequested(by=by, others=tuple(other.id for other in others))
        _log(db, arrival, thread, request, stops="thread" if arrival.in_thread else "channel")
        return [*others, thread]


def _is_known(db: sa.Connection, arrival: Arrival) -> bool:
    lock(db, arrival.channel)
    known = sa.exists().where(inbox.c.channel == arrival.channel, inbox.c.ref == arrival.ref)
    return bool(db.scalar(sa.select(known)))


def _log(db: sa.Connection, arrival: Arrival, thread: Thread, event: Event, stops: str | None = None) -> None:
    _note(db, arrival, thread, append_event(db, thread, event).seq, stops)


def _note(db: sa.Connection, arrival: Arrival, thread: Thread, seq: int, stops: str | None = None) -> None:
    row = {"channel": arrival.channel, "ref": arrival.ref, "sent_at": arrival.sent_at}
    db.execute(inbox.insert(), {**row, "thread_id": thread.id, "seq": seq, "stops": stops})


def _predates_the_task(db: sa.Connection, stop: Arrival, thread: Thread) -> bool:
    latest = sa.select(events.c.data).filter_by(thread_id=thread.id, type="task_started").order_by(events.c.seq.desc())
    if not stop.sent_at or not (started := db.scalar(latest.limit(1))):
        return False
    asked_at = db.scalar(sa.select(inbox.c.sent_at).filter_by(channel=thread.channel, ref=started["question"]))
    return bool(asked_at and asked_at > stop.sent_at)


def _overtaken_by(db: sa.Connection, arrival: Arrival, thread: Thread) -> Person | None:
    """Who sent a stop after this message that got here before it."""
    applies = (inbox.c.stops == "channel") | ((inbox.c.stops == "thread") & (inbox.c.thread_id == thread.main.id))
    later = sa.select(inbox.c.thread_id, inbox.c.seq).where(inbox.c.sent_at > arrival.sent_at)
    row = db.execute(later.where(inbox.c.channel == arrival.channel, applies)).first()
    stop = row and read_event(db, row.thread_id, row.seq)
    return stop.by if isinstance(stop, StopRequested) else None
