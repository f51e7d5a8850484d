"""What each task has used, and for whom. It outlasts the threads that retention deletes."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from core.events import ModelCall
from core.store.tables import ledger
from core.values import UNKNOWN_PERSON, Thread

Grouping = Literal["person", "channel", "model"]

_HOUR = 3600
# Every step runs this, and building a statement takes longer than running it.
_KEY = ("thread_id", "task", "model", "hour")
_INCREASE = (
    ledger.update()
    .where(*(ledger.c[name] == sa.bindparam(f"its_{name}") for name in _KEY))
    .values(
        tokens=ledger.c.tokens + sa.bindparam("more_tokens"),
        dollars=ledger.c.dollars + sa.bindparam("more_dollars"),
        last_at=sa.bindparam("now"),
    )
)


@dataclass(frozen=True)
class Total:
    key: str
    name: str
    tasks: int
    tokens: int
    cost: float


class LedgerStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def add(self, thread: Thread, call: ModelCall) -> None:
        now = int(call.at.timestamp())
        key = {"thread_id": thread.id, "task": call.task, "model": call.model, "hour": now // _HOUR}
        increases = {"more_tokens": call.usage.tokens, "more_dollars": call.usage.dollars, "now": now}
        if self._db.execute(_INCREASE, {f"its_{name}": key[name] for name in _KEY} | increases).rowcount:
            return
        asker = call.asked_by or UNKNOWN_PERSON
        whose = {"channel": thread.channel, "person": asker.id, "name": asker.name, "is_standing": call.is_standing}
        amounts = {"tokens": call.usage.tokens, "dollars": call.usage.dollars, "last_at": now}
        self._db.execute(ledger.insert(), key | whose | amounts)

    def tokens_today(self, person: str) -> int:
        return self._tokens_today(ledger.c.person == person)

    def standing_tokens_today(self, channel: str) -> int:
        return self._tokens_today(ledger.c.channel == channel, ledger.c.is_standing)

    def totals(self, by: Grouping, since: datetime | None) -> list[Total]:
        """The largest comes first. What a task spent within one hour of the clock counts as spent at its last call."""
        task = sa.case((ledger.c.task > 0, ledger.c.thread_id + "/" + sa.cast(ledger.c.task, sa.Text)))
        tokens = sa.func.sum(ledger.c.tokens)
        query = sa.select(ledger.c[by], sa.func.count(task.distinct()), tokens, sa.func.sum(ledger.c.dollars))
        query = query.where(ledger.c.last_at >= (int(since.timestamp()) if since else 0)).group_by(ledger.c[by])
        names = self._latest_names() if by == "person" else {}
        return [
            Total(key, names.get(key, key), tasks, int(used), round(dollars, 6))
            for key, tasks, used, dollars in self._db.execute(query.order_by(tokens.desc(), ledger.c[by]))
        ]

    def _tokens_today(self, *conditions: sa.ColumnElement[bool]) -> int:
        midnight = int(time.time()) // (24 * _HOUR) * 24
        total = sa.select(sa.func.sum(ledger.c.tokens)).where(*conditions, ledger.c.hour >= midnight)
        return int(self._db.scalar(total) or 0)

    def _latest_names(self) -> dict[str, str]:
        query = sa.select(ledger.c.person, ledger.c.name).group_by(ledger.c.person, ledger.c.name)
        return {row.person: row.name for row in self._db.execute(query.order_by(sa.func.max(ledger.c.last_at)))}
