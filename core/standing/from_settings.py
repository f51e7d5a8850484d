"""Keeps the stored schedules in step with the settings file."""

from collections.abc import Mapping
from datetime import datetime

from core.settings.standing_tables import ScheduleTable
from core.store.schedules import Schedule
from core.store.transaction import Transaction


def as_schedule(label: str, table: ScheduleTable, now: datetime) -> Schedule:
    return Schedule(label=label, **table.model_dump()).due_after(now)


def adopt_settings(db: Transaction, platform: str, tables: Mapping[str, ScheduleTable], now: datetime) -> None:
    """A table that has changed keeps its number and its last answer, and is no longer paused."""
    stored = {schedule.channel for schedule in db.schedules.all() if schedule.label}
    for channel in sorted(stored | {table.channel for table in tables.values()}):
        if channel.startswith(f"{platform}:"):
            _adopt_in(db, channel, {label: table for label, table in tables.items() if table.channel == channel}, now)


def _adopt_in(db: Transaction, channel: str, tables: Mapping[str, ScheduleTable], now: datetime) -> None:
    db.lock(channel)
    stored = {schedule.label: schedule for schedule in db.schedules.of(channel) if schedule.label}
    for label, table in tables.items():
        old = stored.pop(label, None)
        if not old:
            db.schedules.add(as_schedule(label, table, now))
            continue
        new = old.model_copy(update=table.model_dump())
        if new != old:
            resumed = new.model_copy(update={"is_paused": False, "failures": 0})
            db.schedules.save(resumed if new.rule == old.rule and not old.is_paused else resumed.due_after(now))
    for gone in stored.values():
        db.schedules.delete(channel, gone.number)
