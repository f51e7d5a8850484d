"""Takes each alert once, and decides whether it starts a task or joins one. A storm starts only a few."""

import secrets
import time
from datetime import UTC, datetime
from enum import StrEnum, auto
from functools import partial

from core.events import ENDING_TYPES, Announced, Event, Folded, Message, Stopped
from core.settings.channels import Channels
from core.settings.standing_tables import TriggerTable
from core.standing.alerts import Alert
from core.standing.cap import reached_cap
from core.standing.threads import BEFORE_ANY_MESSAGE, announce, start_task
from core.store.alerts import TakenAlert
from core.store.transaction import Transaction
from core.text.cutting import clip
from core.thread.log import ThreadLogs
from core.values import STANDING_PREFIX, Attachment, Origin, Quote, Thread

_WINDOW_SECONDS = 300
_MAX_TASKS = 4  # A trigger starts this many in a window, and takes the next number of alerts.
_MAX_ALERTS = 1000
_REPEAT_SECONDS = 24 * 3600
_MEMORY_SECONDS = 7 * 24 * 3600  # GitHub can deliver again for three days.
_MAX_INLINE = 12_000
_START_OF_LARGE_BODY = 4000
_MAX_FOLDED_TEXT = 2000


class Outcome(StrEnum):
    STARTED = auto()
    FOLDED = auto()
    REPEATED = auto()  # This very delivery has been taken before.
    IGNORED = auto()
    CAPPED = auto()
    FLOODED = auto()


class Triggers:
    def __init__(self, logs: ThreadLogs, channels: Channels) -> None:
        self._logs = logs
        self._channels = channels

    def of_bot(self, channel: str, bot_ids: frozenset[str]) -> dict[str, TriggerTable]:
        tables = self._channels.named.triggers
        return {label: table for label, table in tables.items() if table.channel == channel and table.bot in bot_ids}

    async def take(self, label: str, table: TriggerTable, alert: Alert) -> Outcome:
        """Returns once the alert is stored."""
        if not alert.contains_all(table.match):
            return Outcome.IGNORED
        return await self._logs.database.run(partial(self._take, label=label, table=table, alert=alert))

    def _take(self, db: Transaction, label: str, table: TriggerTable, alert: Alert) -> Outcome:
        db.lock(table.channel)
        now = time.time()
        if _was_taken(db, label, table, alert, now):
            return Outcome.REPEATED
        if db.alerts.count_since(label, now - _WINDOW_SECONDS) >= _MAX_ALERTS:
            return Outcome.FLOODED
        origin = Origin(kind="trigger", name=label)
        thread, is_repeat = _thread_to_join(db, label, table, alert, now)
        if not is_repeat and (cap := reached_cap(db, table.channel, self._channels[table.channel])):
            self._tell_of_cap(db, table.channel, cap)
            return Outcome.CAPPED  # It is not stored, so it can be delivered again tomorrow.
        if thread:
            outcome = Outcome.FOLDED
            self._fold(db, thread, origin, alert, is_repeat)
        else:
            outcome = Outcome.STARTED
            thread = self._start(db, table, origin, alert)
        key = alert.key or secrets.token_hex(8)
        db.alerts.add(TakenAlert(label, key, now, alert.digest, alert.likeness, thread.id, outcome is Outcome.STARTED))
        db.alerts.delete_before(label, now - _MEMORY_SECONDS)
        return outcome

    def _start(self, db: Transaction, table: TriggerTable, origin: Origin, alert: Alert) -> Thread:
        if alert.place:
            thread = db.threads.get_or_create(table.channel, alert.place.ref)
            ref, sent_at = alert.place.ref, alert.place.sent_at
        else:
            thread = announce(self._logs, db, table.channel, Announced(text=f"🔔 {origin.name}: {alert.headline}"))
            ref, sent_at = STANDING_PREFIX + thread.id, BEFORE_ANY_MESSAGE
        quote = _with_large_text_as_file(db, thread, alert)
        question = Message(ref=ref, author=origin.stand_in, text=table.task, quotes=(quote,), origin=origin)
        start_task(self._logs, db, thread, question, sent_at)
        return thread

    def _fold(self, db: Transaction, thread: Thread, origin: Origin, alert: Alert, is_repeat: bool) -> None:
        quote = Quote(author=alert.quote.author, text=clip(alert.quote.text, _MAX_FOLDED_TEXT))
        self._logs.record(db, thread, Folded(origin=origin, headline=alert.headline, alert=quote, is_repeat=is_repeat))

    def _tell_of_cap(self, db: Transaction, channel: str, cap: str) -> None:
        fact, today = f"told of the cap in {channel}", f"{datetime.now(UTC):%Y-%m-%d}"
        if db.facts.set_default(fact, "") != today:
            db.facts.set(fact, today)
            text = f"⏸️ Alerts start no tasks for now, since {cap}."
            approvers = self._channels[channel].who_approves or ()
            announce(self._logs, db, channel, Announced(text=text, notifies=approvers))


def _was_taken(db: Transaction, label: str, table: TriggerTable, alert: Alert, now: float) -> bool:
    if alert.key and db.alerts.has_key(label, alert.key):
        return True
    if alert.place:  # Another trigger may have taken it, before the settings were changed.
        return db.inbox.find(table.channel, alert.place.ref) is not None
    if alert.is_signed:  # The signature covers only the body, so a replay may bring any id.
        return db.alerts.has_digest(label, alert.digest, since=0)
    return not alert.key and db.alerts.has_digest(label, alert.digest, since=now - _WINDOW_SECONDS)


def _thread_to_join(
    db: Transaction, label: str, table: TriggerTable, alert: Alert, now: float
) -> tuple[Thread | None, bool]:
    """Also returns whether that thread has had this alert before."""
    busy = {thread.id for thread in db.threads.busy(table.channel)}
    had_it = db.alerts.threads_with(label, alert.likeness, since=now - _REPEAT_SECONDS)
    recent = db.alerts.task_threads_since(label, now - _WINDOW_SECONDS)
    candidates = [thread_id for thread_id in had_it if thread_id in busy and _is_at_work(db, thread_id)]
    if len(recent) >= _MAX_TASKS:
        candidates += [*(thread_id for thread_id in had_it if thread_id in recent), recent[0]]
    thread = db.threads.by_id(candidates[0]) if candidates else None
    if not thread or thread.channel != table.channel:
        return None, False
    was_dropped = isinstance(_latest_turn_of(db, thread.id), Stopped)
    return thread, thread.id in had_it and not was_dropped


def _is_at_work(db: Transaction, thread_id: str) -> bool:
    """A thread that only waits for a job or a later run is busy too, but no model there would hear of a repeat."""
    return isinstance(_latest_turn_of(db, thread_id), Message)


def _latest_turn_of(db: Transaction, thread_id: str) -> Event | None:
    turns = db.events.of_types([thread_id], ["message", *ENDING_TYPES])
    return turns[-1] if turns else None


def _with_large_text_as_file(db: Transaction, thread: Thread, alert: Alert) -> Quote:
    quote = alert.quote
    if len(quote.text) <= _MAX_INLINE:
        return quote
    data = quote.text.encode()
    db.blobs.add(thread, {alert.digest: data})
    name = "alert.json" if quote.text.lstrip().startswith(("{", "[")) else "alert.txt"
    file = Attachment(name=name, url="", size=len(data), blob=alert.digest)
    return Quote(author=quote.author, text=clip(quote.text, _START_OF_LARGE_BODY), files=(*quote.files, file))
