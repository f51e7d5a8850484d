"""The alerts and deliveries that each trigger has taken. This is what makes a second delivery harmless."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from core.store.tables import alerts


@dataclass(frozen=True)
class TakenAlert:
    trigger: str
    key: str
    at: float  # Unix seconds.
    digest: str  # This is of its exact text.
    likeness: str  # Repeats of one alert have the same.
    thread_id: str | None  # It began a task in this thread, or joined it.
    began_task: bool


class AlertStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def add(self, alert: TakenAlert) -> None:
        self._db.execute(alerts.insert(), asdict(alert))

    def has_key(self, trigger: str, key: str) -> bool:
        return self._count(trigger, alerts.c.key == key) > 0

    def has_digest(self, trigger: str, digest: str, since: float) -> bool:
        return self._count(trigger, alerts.c.digest == digest, alerts.c.at >= since) > 0

    def count_since(self, trigger: str, moment: float) -> int:
        return self._count(trigger, alerts.c.at >= moment)

    def task_threads_since(self, trigger: str, moment: float) -> list[str]:
        """Returns the ids of the threads in which it has begun a task, the latest first."""
        return self._thread_ids(trigger, alerts.c.began_task, alerts.c.at >= moment)

    def threads_with(self, trigger: str, likeness: str, since: float) -> list[str]:
        return self._thread_ids(trigger, alerts.c.likeness == likeness, alerts.c.at >= since)

    def delete_before(self, trigger: str, moment: float) -> None:
        self._db.execute(alerts.delete().where(alerts.c.trigger == trigger, alerts.c.at < moment))

    def _count(self, trigger: str, *conditions: sa.ColumnElement[bool]) -> int:
        return self._db.scalar(sa.select(sa.func.count()).where(alerts.c.trigger == trigger, *conditions)) or 0

    def _thread_ids(self, trigger: str, *conditions: sa.ColumnElement[bool]) -> list[str]:
        query = sa.select(alerts.c.thread_id).where(alerts.c.trigger == trigger, alerts.c.thread_id.is_not(None))
        latest_first = query.where(*conditions).group_by(alerts.c.thread_id).order_by(sa.func.max(alerts.c.at).desc())
        return list(self._db.scalars(latest_first))
