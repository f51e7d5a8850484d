"""The threads, and how far each one has been driven and posted."""

import secrets
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from core.store.tables import IS_BUSY, IS_UNFINISHED, events, inbox, posts, threads
from core.values import UNPOSTED_PREFIX, Thread

# A child's row holds only its own id as its ref, so the platform's ref comes from its parent.
_parents = threads.alias("parents")
_REF_OF_PARENT = sa.func.coalesce(_parents.c.former_ref, _parents.c.ref)
_PARENT_REF = sa.select(_REF_OF_PARENT).where(_parents.c.id == threads.c.parent_id).scalar_subquery()
_REF = sa.func.coalesce(_PARENT_REF, threads.c.former_ref, threads.c.ref)
_SELECT = sa.select(threads.c.id, threads.c.channel, _REF, threads.c.parent_id)

_IS_POSTED = ~threads.c.ref.startswith(UNPOSTED_PREFIX)

# Every step or stop runs these, and building a statement takes longer than running it.
_IS_THE_THREAD = threads.c.id == sa.bindparam("thread")
_DELIVERED_SEQ = sa.select(threads.c.delivered_seq).where(_IS_THE_THREAD)
_IS_BEHIND = threads.c.delivered_seq < sa.bindparam("seq")
_MARK_DELIVERED = threads.update().where(_IS_THE_THREAD, _IS_BEHIND).values(delivered_seq=sa.bindparam("seq"))
_IN_CHANNEL = _SELECT.where(threads.c.channel == sa.bindparam("channel"))
_FIND = _IN_CHANNEL.where(threads.c.ref == sa.bindparam("ref"))
_BUSY = _IN_CHANNEL.where(IS_BUSY)


class ThreadStore:
    def __init__(self, connection: sa.Connection, lock: Callable[[str], None]) -> None:
        self._db = connection
        self._lock = lock

    def get_or_create(self, channel: str, ref: str) -> Thread:
        self._lock(channel)
        if thread := self.find(channel, ref):
            return thread
        thread = Thread(_new_id(), channel, ref)
        self._db.execute(threads.insert().values(id=thread.id, channel=channel, ref=ref, active_at=int(time.time())))
        return thread

    def create_unposted(self, channel: str) -> Thread:
        return self.get_or_create(channel, UNPOSTED_PREFIX + _new_id())

    def set_posted(self, thread: Thread, ref: str) -> None:
        """After a crash, people may have begun a conversation under that message first. It then keeps the ref."""
        self._lock(thread.channel)
        other = self.find(thread.channel, ref)
        column = "former_ref" if other and other != thread else "ref"
        self._db.execute(threads.update().filter_by(id=thread.id).values({column: ref}))

    def create_child(self, parent: Thread, id_prefix: str = "") -> Thread:
        thread = Thread(id_prefix + _new_id(), parent.channel, parent.ref, parent.id)
        row = {"id": thread.id, "channel": thread.channel, "ref": thread.id, "parent_id": parent.id}
        self._db.execute(threads.insert(), row)
        return thread

    def close(self, thread: Thread) -> None:
        """Frees the thread's ref for a fresh thread. What the closed one has left to post still goes there."""
        self._db.execute(threads.update().filter_by(id=thread.id).values(ref=thread.id, former_ref=thread.ref))

    def last_active(self, thread: Thread) -> datetime:
        """Returns the time of the latest event in the thread or its children."""
        is_of_thread = (threads.c.id == thread.id) | (threads.c.parent_id == thread.id)
        seconds = self._db.scalar(sa.select(sa.func.max(threads.c.active_at)).where(is_of_thread))
        return datetime.fromtimestamp(seconds or 0, UTC)

    def last_active_on(self, platform: str) -> datetime | None:
        seconds = self._db.scalar(sa.select(sa.func.max(threads.c.active_at)).where(_is_on(platform)))
        return datetime.fromtimestamp(seconds, UTC) if seconds else None

    def channels(self, platform: str) -> Sequence[str]:
        """Returns the channels that have a thread, the most recently active first."""
        query = sa.select(threads.c.channel).where(_is_on(platform)).group_by(threads.c.channel)
        return self._db.scalars(query.order_by(sa.func.max(threads.c.active_at).desc())).all()

    def find(self, channel: str, ref: str) -> Thread | None:
        row = self._db.execute(_FIND, {"channel": channel, "ref": ref}).first()
        return Thread(*row) if row else None

    def by_id(self, thread_id: str | None) -> Thread | None:
        return self._first(threads.c.id == thread_id)

    def by_id_or_ref(self, name: str) -> Thread | None:
        return self._first((threads.c.id == name) | (threads.c.ref == name))

    def by_message(self, channel: str, ref: str) -> Thread | None:
        """Returns the thread that holds this message to the bot, or from it."""
        received = sa.select(inbox.c.thread_id).where(inbox.c.channel == channel, inbox.c.ref == ref)
        posted = sa.select(posts.c.thread_id).where(posts.c.ref == ref)
        return self._first(threads.c.channel == channel, threads.c.id.in_(sa.union(received, posted)))

    def last_asked(self, channel: str) -> Thread | None:
        """Returns the thread of the channel's latest message to the bot."""
        is_its_event = (events.c.thread_id == inbox.c.thread_id) & (events.c.seq == inbox.c.seq)
        asked = sa.select(inbox.c.thread_id).where(inbox.c.channel == channel, is_its_event, events.c.type == "message")
        return self.by_id(self._db.scalar(asked.order_by(inbox.c.sent_at.desc()).limit(1)))

    def latest_public(self, channel: str, limit: int) -> Sequence[Thread]:
        """Returns the channel's conversations, the most recently active first."""
        conditions = (threads.c.channel == channel, threads.c.parent_id.is_(None), ~threads.c.is_private, _IS_POSTED)
        query = _SELECT.where(*conditions).order_by(threads.c.active_at.desc()).limit(limit)
        return [Thread(*row) for row in self._db.execute(query)]

    def all(self, channel: str | None = None, active_since: datetime | None = None) -> Sequence[Thread]:
        conditions = [threads.c.channel == channel] if channel else []
        if active_since:
            conditions.append(threads.c.active_at >= int(active_since.timestamp()))
        return self._select(*conditions)

    def children(self, parent: Thread) -> Sequence[Thread]:
        return self._select(threads.c.parent_id == parent.id)

    def busy(self, channel: str) -> Sequence[Thread]:
        """Returns the threads that have work left to do."""
        return [Thread(*row) for row in self._db.execute(_BUSY, {"channel": channel})]

    def unfinished(self, platform: str) -> Sequence[Thread]:
        """Returns the threads that have work left to do, or events left to post."""
        return self._select(_is_on(platform), IS_UNFINISHED)

    def recently_active(self, platform: str, since: datetime, limit: int) -> Sequence[Thread]:
        """Returns every busy conversation, and then up to `limit` of the latest ones. Closed ones are left out."""
        main_id = sa.func.coalesce(threads.c.parent_id, threads.c.id)
        on_platform = sa.select(main_id).where(_is_on(platform), threads.c.last_seq > 0)
        recent = on_platform.where(_IS_POSTED, threads.c.active_at > int(since.timestamp())).group_by(main_id)
        latest = recent.order_by(sa.func.max(threads.c.active_at).desc()).limit(limit)
        ids = [*self._db.scalars(on_platform.where(IS_BUSY)), *self._db.scalars(latest)]
        found = {
            thread.id: thread
            for thread in self._select(threads.c.id.in_(ids), threads.c.former_ref.is_(None), _IS_POSTED)
        }
        return [found[thread_id] for thread_id in dict.fromkeys(ids) if thread_id in found]

    def is_private(self, thread: Thread) -> bool:
        return bool(self._db.scalar(sa.select(threads.c.is_private).filter_by(id=thread.id)))

    def private_ids(self, channel: str, but_for: Thread) -> list[str]:
        """Returns the ids of the channel's private threads, and of their children."""
        private = sa.select(_parents.c.id).where(
            _parents.c.channel == channel, _parents.c.is_private, _parents.c.id != but_for.id
        )
        main_id = sa.func.coalesce(threads.c.parent_id, threads.c.id)
        return list(self._db.scalars(sa.select(threads.c.id).where(threads.c.channel == channel, main_id.in_(private))))

    def set_private(self, thread: Thread, is_private: bool) -> None:
        self._db.execute(threads.update().filter_by(id=thread.id).values(is_private=is_private))

    def mark_driven(self, thread: Thread, seq: int) -> None:
        """Records that no event up to `seq` needs any more work."""
        self._db.execute(threads.update().filter_by(id=thread.id).values(driven_seq=seq))

    def delivered_seq(self, thread: Thread) -> int:
        return self._db.scalar(_DELIVERED_SEQ, {"thread": thread.id}) or 0

    def mark_delivered(self, thread: Thread, seq: int) -> None:
        self._db.execute(_MARK_DELIVERED, {"thread": thread.id, "seq": seq})

    def count_undelivered_events(self, except_on: str) -> int:
        backlog = sa.select(sa.func.sum(threads.c.last_seq - threads.c.delivered_seq))
        return int(self._db.scalar(backlog.where(IS_UNFINISHED, ~_is_on(except_on))) or 0)

    def _select(self, *conditions: sa.ColumnElement[bool]) -> Sequence[Thread]:
        return [Thread(*row) for row in self._db.execute(_SELECT.where(*conditions))]

    def _first(self, *conditions: sa.ColumnElement[bool]) -> Thread | None:
        row = self._db.execute(_SELECT.where(*conditions)).first()
        return Thread(*row) if row else None


def _is_on(platform: str) -> sa.ColumnElement[bool]:
    return threads.c.channel.startswith(f"{platform}:")


def _new_id() -> str:
    """The id is random, because it names receipts on hosts that other databases' bots may use too."""
    return secrets.token_hex(6)
