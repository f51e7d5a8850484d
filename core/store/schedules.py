"""Each channel's schedules, those of the settings file too, and how their runs have gone."""

from datetime import UTC, datetime

import sqlalchemy as sa

from core.settings.cron import Rule
from core.store.tables import schedules
from core.values import Origin, Person, Quote, Value


class Schedule(Value):
    channel: str
    number: int = 0
    label: str | None = None  # It is the name of its table in the settings file.
    owner: Person | None = None  # They have made it in chat.
    task: str
    cron: str
    timezone: str
    next_at: int = 0  # Unix seconds.
    open_run: str | None = None  # This is the id of the latest run's thread, until that run's outcome is counted.
    last_answer: Quote | None = None
    failures: int = 0  # This many runs in a row have failed.
    is_paused: bool = False
    obstacle: str | None = None  # This says why the latest run was skipped.

    @property
    def rule(self) -> Rule:
        return Rule(self.cron, self.timezone)

    @property
    def due_at(self) -> datetime:
        return datetime.fromtimestamp(self.next_at, UTC)

    @property
    def origin(self) -> Origin:
        return Origin(kind="schedule", name=self.label or str(self.number), has_owner=self.owner is not None)

    def due_after(self, moment: datetime) -> "Schedule":
        return self.model_copy(update={"next_at": int(self.rule.next_after(moment).timestamp())})


class ScheduleStore:
    """Whoever writes must have locked the channel."""

    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def all(self) -> list[Schedule]:
        return self._select()

    def of(self, channel: str) -> list[Schedule]:
        return self._select(schedules.c.channel == channel)

    def get(self, channel: str, number: int) -> Schedule | None:
        return next(iter(self._select(schedules.c.channel == channel, schedules.c.number == number)), None)

    def add(self, schedule: Schedule) -> None:
        highest = self._db.scalar(sa.select(sa.func.max(schedules.c.number)).filter_by(channel=schedule.channel))
        self._db.execute(schedules.insert(), schedule.model_dump() | {"number": (highest or 0) + 1})

    def save(self, schedule: Schedule) -> None:
        update = schedules.update().filter_by(channel=schedule.channel, number=schedule.number)
        self._db.execute(update.values(schedule.model_dump()))

    def delete(self, channel: str, number: int) -> None:
        self._db.execute(schedules.delete().filter_by(channel=channel, number=number))

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[Schedule]:
        query = sa.select(schedules).where(*conditions).order_by(schedules.c.channel, schedules.c.number)
        return [Schedule(**row) for row in self._db.execute(query).mappings()]
