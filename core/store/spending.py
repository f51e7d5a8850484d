"""The tokens and money that each channel has used, by model and by day in UTC."""

from datetime import UTC, datetime

import sqlalchemy as sa

from core.store.tables import spending
from core.values import Usage

_AMOUNTS = [name for name in Usage.model_fields if name in spending.c]  # The others only serve to price a reply.

# Every step runs these, and building a statement takes longer than running it.
_IN_CHANNEL = spending.c.channel == sa.bindparam("in_channel")
_ON_DAY = spending.c.day == sa.bindparam("on_day")
_OF_MODEL = spending.c.model == sa.bindparam("of_model")
_SUMS = [sa.func.coalesce(sa.func.sum(spending.c[name]), 0).label(name) for name in _AMOUNTS]
_TOTAL = sa.select(*_SUMS).where(_IN_CHANNEL)
_TOTAL_ON_DAY = _TOTAL.where(_ON_DAY)
_INCREASES = {name: spending.c[name] + sa.bindparam(f"more_{name}") for name in _AMOUNTS}
_INCREASE = spending.update().where(_IN_CHANNEL, _ON_DAY, _OF_MODEL).values(_INCREASES)


class SpendingStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def total(self, channel: str) -> Usage:
        return Usage(**self._db.execute(_TOTAL, {"in_channel": channel}).mappings().one())

    def today(self, channel: str) -> Usage:
        key = {"in_channel": channel, "on_day": _day(datetime.now(UTC))}
        return Usage(**self._db.execute(_TOTAL_ON_DAY, key).mappings().one())

    def total_by_model(self, channel: str) -> dict[str, Usage]:
        query = _TOTAL.add_columns(spending.c.model).group_by(spending.c.model).order_by(spending.c.model)
        return {row["model"]: Usage(**row) for row in self._db.execute(query, {"in_channel": channel}).mappings()}

    def add(self, channel: str, at: datetime, model: str, usage: Usage) -> None:
        amounts = usage.model_dump(include=set(_AMOUNTS))
        increases = {f"more_{name}": number for name, number in amounts.items()}
        key = {"in_channel": channel, "on_day": _day(at), "of_model": model}
        updated = self._db.execute(_INCREASE, {**key, **increases})
        if not updated.rowcount:
            self._db.execute(spending.insert().values(channel=channel, day=_day(at), model=model, **amounts))


def _day(moment: datetime) -> str:
    return moment.date().isoformat()
