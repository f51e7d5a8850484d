"""What a channel carries from one thread to the next: its notes, its spending and its recent tasks."""

from datetime import UTC, datetime

import sqlalchemy as sa

from core.events import EVENT, Answered, Ending, Event, Failed, Message, NotesChanged, Reply, Stopped
from core.store.database import Queries, transaction
from core.store.tables import events, inbox, notes, spending, threads
from core.values import Usage

_RECENT_ARRIVALS = 50

_IN_CHANNEL, _ON_DAY = spending.c.channel == sa.bindparam("where"), spending.c.day == sa.bindparam("when")
_SPENT = sa.select(
    *(sa.func.coalesce(sa.func.sum(spending.c[name]), 0).label(name) for name in Usage.model_fields)
).where(_IN_CHANNEL)
_SPENT_ON_DAY = _SPENT.where(_ON_DAY)
_SPEND_MORE = (
    spending.update()
    .where(_IN_CHANNEL, _ON_DAY)
    .values({name: spending.c[name] + sa.bindparam(f"more_{name}") for name in Usage.model_fields})
)


class Memory(Queries):
    @transaction
    def notes(self, db: sa.Connection, channel: str) -> tuple[str, ...]:
        return tuple(db.scalars(sa.select(notes.c.text).filter_by(channel=channel).order_by(notes.c.id)))

    @transaction
    def usage(self, db: sa.Connection, channel: str, *, today: bool) -> Usage:
        key = {"where": channel, "when": _day(datetime.now(UTC))}
        return Usage(**db.execute(_SPENT_ON_DAY if today else _SPENT, key).one()._mapping)

    @transaction
    def recent_tasks(
        self, db: sa.Connection, channel: str, most: int
    ) -> list[tuple[Message, Answered | Failed | Stopped]]:
        """Those that the agent has ended, oldest first, and none of a private thread."""
        in_sight = sa.select(inbox.c.thread_id).join(threads).where(inbox.c.channel == channel, ~threads.c.is_private)
        latest = in_sight.order_by(inbox.c.sent_at.desc())
        active = set(db.scalars(latest.limit(_RECENT_ARRIVALS)))
        kinds = events.c.type.in_(["message", "answered", "failed", "stopped"])
        found = [
            EVENT.validate_python(data)
            for data in db.scalars(sa.select(events.c.data).where(events.c.thread_id.in_(active), kinds))
        ]
        questions = {event.ref: event for event in found if isinstance(event, Message) and not event.call}
        endings = sorted((event for event in found if isinstance(event, Ending)), key=lambda ending: ending.at)
        return [(questions[ending.question], ending) for ending in endings if ending.question in questions][-most:]


def take_in(db: sa.Connection, channel: str, event: Event) -> None:
    if isinstance(event, NotesChanged):
        db.execute(notes.delete().filter_by(channel=channel, text=event.note))
        if event.is_kept:
            db.execute(notes.insert().values(channel=channel, text=event.note))
    elif isinstance(event, Reply):
        day, more = _day(event.at), {f"more_{name}": number for name, number in event.usage}
        if not db.execute(_SPEND_MORE, {"where": channel, "when": day, **more}).rowcount:
            db.execute(spending.insert().values(channel=channel, day=day, **dict(event.usage)))


def _day(moment: datetime) -> str:
    return moment.date().isoformat()
