"""Limits how many tasks run at once, in a channel and in all. The rest wait in line."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from core.events import Notice
from core.store.slots import Slot
from core.store.transaction import Transaction
from core.text.wording import count
from core.thread.bus import Signal
from core.thread.log import ThreadLogs
from core.values import Thread

ADMITTED = "admitted"  # This signal wakes a thread: it has got a slot, or work that no inbox has woken it for.

_LOCK = "turns"  # Every release must use the same name, since old and new workers overlap in an upgrade.


def slots_to_admit(line: Sequence[Slot], total_limit: int) -> list[Slot]:
    """Returns the waiting slots that may run now. A full channel does not hold up the other channels."""
    running = [slot for slot in line if slot.is_running]
    in_all = Counter(slot.is_standing for slot in running)
    by_channel: defaultdict[str, Counter[bool]] = defaultdict(Counter)
    for slot in running:
        by_channel[slot.channel][slot.is_standing] += 1
    admitted = []
    for slot in line:
        here = by_channel[slot.channel]
        if not slot.is_running and _has_room(slot, here, slot.channel_limit) and _has_room(slot, in_all, total_limit):
            admitted.append(slot)
            here[slot.is_standing] += 1
            in_all[slot.is_standing] += 1
    return admitted


def _has_room(slot: Slot, running: Counter[bool], limit: int) -> bool:
    """Standing work leaves the last slot to people. Where there is only one, it gets another beside that."""
    if slot.is_standing:
        return running.total() < max(limit - 1, 1)
    return running.total() < limit or not running[False]


def waiting_notice(running_in_channel: int, channel_limit: int, total_limit: int, is_standing: bool) -> Notice:
    if is_standing:
        limit = "Schedules and alerts leave the last slot to people (max_tasks)"
    elif running_in_channel >= channel_limit:
        limit = f"This channel is running its limit of {count(channel_limit, 'task')} (max_tasks)"
    else:
        limit = f"I am running my limit of {count(total_limit, 'task')} (SHELLHAND_MAX_TASKS)"
    return Notice(text=f"Waiting. {limit}, and this one starts when there is room.", is_progress=True)


class TaskSlots:
    def __init__(self, logs: ThreadLogs, total_limit: int) -> None:
        self._logs = logs
        self._total_limit = total_limit

    async def take(self, thread: Thread, channel_limit: int, is_standing: bool) -> bool:
        """Returns False if the thread must wait. It is told so once, and is signalled when it may start."""
        return await self._logs.database.run(lambda db: self._take(db, thread, channel_limit, is_standing))

    async def release(self, thread: Thread) -> None:
        await self._logs.database.run(partial(self._release, thread=thread))

    def _take(self, db: Transaction, thread: Thread, channel_limit: int, is_standing: bool) -> bool:
        db.lock(thread.channel)
        db.lock(_LOCK)
        was_in_line = db.slots.has(thread)
        if was_in_line:
            db.slots.update(thread, channel_limit, is_standing)
        else:
            db.slots.add(thread, channel_limit, is_standing)
        running = self._admit(db, caller=thread)
        if any(slot.thread_id == thread.id for slot in running):
            return True
        if not was_in_line:
            in_channel = sum(slot.channel == thread.channel for slot in running)
            self._logs.record(db, thread, waiting_notice(in_channel, channel_limit, self._total_limit, is_standing))
        return False

    def _release(self, db: Transaction, thread: Thread) -> None:
        if db.slots.has(thread):
            db.lock(_LOCK)
            db.slots.delete(thread)
            self._admit(db, caller=thread)

    def _admit(self, db: Transaction, caller: Thread) -> list[Slot]:
        """Lets in as many threads as may run, and returns the slots of all that do."""
        line = db.slots.all()
        admitted = slots_to_admit(line, self._total_limit)
        for slot in admitted:
            db.slots.mark_running(slot.thread_id)
            thread = db.threads.by_id(slot.thread_id)
            if thread and thread != caller:
                self._logs.bus.publish(db, Signal(thread, ADMITTED))
        return [slot for slot in line if slot.is_running] + admitted
