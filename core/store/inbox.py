"""What people have sent, by the platform's id. This is what makes a second delivery harmless."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sa

from core.store.tables import inbox, threads
from core.values import Thread

StopScope = Literal["thread", "channel"]

# These stand in for the seq of a message that became no event.
REFUSED = 0
OVERHEARD = -1

# Every stop runs these, and building a statement takes longer than running it.
_INSERT = inbox.insert()
_FIND = sa.select(inbox).filter_by(channel=sa.bindparam("channel"), ref=sa.bindparam("ref"))
_OF_THREADS = sa.select(inbox).where(inbox.c.thread_id.in_(sa.bindparam("threads")))


@dataclass(frozen=True)
class InboxEntry:
    channel: str
    ref: str
    thread_id: str
    seq: int  # The seq of the event that it became.
    sent_at: int  # The time is by the platform's clock, or 0 where order plays no part.
    stops: StopScope | None = None


class InboxStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def add(self, entry: InboxEntry) -> None:
        self._db.execute(_INSERT, asdict(entry))

    def find(self, channel: str, ref: str) -> InboxEntry | None:
        row = self._db.execute(_FIND, {"channel": channel, "ref": ref}).first()
        return InboxEntry(**row._asdict()) if row else None

    def has_ref_starting(self, channel: str, start: str) -> bool:
        return bool(self._select(inbox.c.channel == channel, inbox.c.ref.startswith(start, autoescape=True)))

    def of_threads(self, of: Collection[Thread]) -> list[InboxEntry]:
        rows = self._db.execute(_OF_THREADS, {"threads": [thread.id for thread in of]})
        return [InboxEntry(**row) for row in rows.mappings()]

    def stops_sent_after(self, channel: str, sent_at: int) -> list[InboxEntry]:
        return self._select(inbox.c.channel == channel, inbox.c.sent_at > sent_at, inbox.c.stops.is_not(None))

    def latest_public_thread_ids(self, channel: str, limit: int) -> set[str]:
        """Returns the threads of the channel's last `limit` messages, leaving out private threads."""
        public = sa.select(inbox.c.thread_id).join(threads).where(inbox.c.channel == channel, ~threads.c.is_private)
        return set(self._db.scalars(public.order_by(inbox.c.sent_at.desc()).limit(limit)))

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[InboxEntry]:
        rows = self._db.execute(sa.select(inbox).where(*conditions))
        return [InboxEntry(**row) for row in rows.mappings()]
