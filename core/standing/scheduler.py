"""Starts each run of a platform's schedules once.

Every `serve` does this. A run is logged in the transaction that moves its schedule on, and only if the schedule is
still as it was read, so neither a crash nor a second process can double it or lose it.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import structlog

from core.errors import ChatError, ChatUnavailableError, StoreError
from core.events import ENDING_TYPES, Announced, Notice
from core.ports.chat import Chat
from core.settings.channels import Channels
from core.settings.sections import NamedTables
from core.standing import runs
from core.standing.cap import reached_cap, reached_limit_of
from core.standing.from_settings import adopt_settings
from core.standing.threads import BEFORE_ANY_MESSAGE, announce, start_task
from core.store.schedules import Schedule
from core.store.transaction import Transaction
from core.thread.bus import Signal
from core.thread.log import ThreadLogs
from core.thread.slots import ADMITTED
from core.thread.state import ThreadState

logger = structlog.get_logger()

_LONGEST_SLEEP_SECONDS = 30  # A signal may be lost, and the clock may be set.
_RETRY_SECONDS = 2
_ABOUT_SCHEDULES = ("schedule_added", "schedule_changed")
_STILL_GOING = "its last run is still going"


class Scheduler:
    def __init__(self, chat: Chat, logs: ThreadLogs, channels: Channels, is_caught_up: asyncio.Event) -> None:
        self._chat = chat
        self._logs = logs
        self._database = logs.database
        self._channels = channels
        self._is_caught_up = is_caught_up
        self._has_news = asyncio.Event()
        self._adopted: NamedTables | None = None
        self._open_runs: set[str] = set()

    def note_settings(self) -> None:
        self._has_news.set()

    async def run(self) -> None:
        with self._logs.bus.follow_all(self._on_signal):
            while True:
                self._has_news.clear()
                try:
                    seconds = await self._do_what_is_due()
                except StoreError:
                    seconds = _RETRY_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(seconds, _LONGEST_SLEEP_SECONDS)):
                        await self._has_news.wait()

    def _on_signal(self, signal: Signal) -> None:
        if signal.kind in _ABOUT_SCHEDULES or (signal.kind in ENDING_TYPES and signal.thread.id in self._open_runs):
            self._has_news.set()

    async def _do_what_is_due(self) -> float:
        """Returns the seconds until there is more."""
        platform = self._chat.platform
        named = self._channels.named
        if named is not self._adopted:
            await self._database.run(lambda db: adopt_settings(db, platform, named.schedules, datetime.now(UTC)))
            self._adopted = named
        await self._is_caught_up.wait()  # An `!unschedule` may be among what was missed.
        stored = await self._database.run(lambda db: db.schedules.all())
        schedules = [schedule for schedule in stored if schedule.channel.startswith(f"{platform}:")]
        self._open_runs = {schedule.open_run for schedule in schedules if schedule.open_run}
        return min([await self._look_after(schedule) for schedule in schedules], default=_LONGEST_SLEEP_SECONDS)

    async def _look_after(self, schedule: Schedule) -> float:
        """Makes one change at the most, and returns the seconds until the schedule needs the next."""
        run = await self._open_run_of(schedule)
        if schedule.open_run and not (run and run.standing_work):
            await self._change(schedule, partial(self._count, run=run))
        elif schedule.is_paused:
            return _LONGEST_SLEEP_SECONDS
        elif schedule.next_at > time.time():
            return schedule.next_at - time.time()
        elif run:
            await self._change(schedule, partial(self._skip_beside, run=run))
        else:
            try:
                obstacle = await self._obstacle_of_owner(schedule)
            except (ChatError, ChatUnavailableError) as error:
                logger.warning("a schedule's owner can't be looked up", channel=schedule.channel, cause=str(error))
                return _RETRY_SECONDS
            await self._change(schedule, partial(self._start, obstacle=obstacle))
        return 0

    async def _open_run_of(self, schedule: Schedule) -> ThreadState | None:
        if not schedule.open_run:
            return None
        thread = await self._database.run(lambda db: db.threads.by_id(schedule.open_run))
        return (await self._logs.open(thread)).state if thread else None

    async def _obstacle_of_owner(self, schedule: Schedule) -> str | None:
        if not schedule.owner:
            return None
        member = await self._chat.member(schedule.channel, schedule.owner.id)
        if member and member.membership.is_among(self._channels[schedule.channel].users, member.person):
            return None
        return f"its owner, {schedule.owner.name}, may not use shellhand here"

    async def _change(self, schedule: Schedule, change: Callable[[Transaction, Schedule], Schedule]) -> None:
        def unless_changed_meanwhile(db: Transaction) -> None:
            db.lock(schedule.channel)
            if db.schedules.get(schedule.channel, schedule.number) == schedule:
                db.schedules.save(change(db, schedule))

        await self._database.run(unless_changed_meanwhile)

    def _count(self, db: Transaction, schedule: Schedule, run: ThreadState | None) -> Schedule:
        if not run:  # Retention has deleted it.
            return schedule.model_copy(update={"open_run": None})
        counted, news = runs.after_run(schedule, run)
        self._tell(db, schedule, news)
        return counted

    def _skip_beside(self, db: Transaction, schedule: Schedule, run: ThreadState) -> Schedule:
        if schedule.obstacle != _STILL_GOING:
            due = schedule.rule.local(schedule.due_at)
            text = f"The run for {due} is skipped, as is any other until this one is over."
            self._logs.record(db, run.thread, Notice(text=text))
            self._logs.bus.publish(db, Signal(run.thread, ADMITTED))
        return schedule.due_after(datetime.now(UTC)).model_copy(update={"obstacle": _STILL_GOING})

    def _start(self, db: Transaction, schedule: Schedule, obstacle: str | None) -> Schedule:
        now = datetime.now(UTC)
        settings = self._channels[schedule.channel]
        obstacle = obstacle or reached_cap(db, schedule.channel, settings)
        obstacle = obstacle or reached_limit_of(db, schedule.owner, settings)
        moved_on = schedule.due_after(max(now, schedule.due_at)).model_copy(update={"obstacle": obstacle})
        if obstacle:
            self._tell(db, schedule, runs.skipping(schedule, obstacle) if obstacle != schedule.obstacle else None)
            return moved_on
        announcement, question = runs.opening_of(schedule, now, key=secrets.token_hex(8))
        thread = announce(self._logs, db, schedule.channel, announcement)
        start_task(self._logs, db, thread, question, BEFORE_ANY_MESSAGE)
        return moved_on.model_copy(update={"open_run": thread.id})

    def _tell(self, db: Transaction, schedule: Schedule, news: Announced | None) -> None:
        if news:
            announce(self._logs, db, schedule.channel, news)
