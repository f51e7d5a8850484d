"""Begins the threads and the tasks that no person's message begins."""

from core.events import Announced, Message
from core.store.inbox import InboxEntry
from core.store.transaction import Transaction
from core.thread.bus import Signal
from core.thread.log import ThreadLogs
from core.thread.slots import ADMITTED
from core.values import Thread

BEFORE_ANY_MESSAGE = 1  # A stop and a reply are ordered by the platform's clock, which has no time for such a task.


def announce(logs: ThreadLogs, db: Transaction, channel: str, announcement: Announced) -> Thread:
    thread = db.threads.create_unposted(channel)
    logs.record(db, thread, announcement)
    logs.bus.publish(db, Signal(thread, ADMITTED))
    return thread


def start_task(logs: ThreadLogs, db: Transaction, thread: Thread, question: Message, sent_at: int) -> None:
    stored = logs.record(db, thread, question)
    db.inbox.add(InboxEntry(thread.channel, question.ref, thread.id, stored.seq, sent_at))
    logs.bus.publish(db, Signal(thread, ADMITTED))
