"""Platforms deliver late and out of order. These pure functions go by when each thing was sent instead."""

from collections.abc import Sequence

from core.chat.inbound.incoming import Envelope, Incoming
from core.store.inbox import InboxEntry
from core.values import Thread, ThreadKind


def is_stop_too_late(stop: Envelope, question: InboxEntry | None) -> bool:
    """Says whether the stop was sent before the question of the thread's latest task."""
    return question is not None and 0 < stop.sent_at < question.sent_at


def others_to_stop(stop: Envelope, here: Thread, busy: Sequence[Thread], entries: Sequence[InboxEntry]) -> list[Thread]:
    """Returns the threads that a stop ends besides its own. `entries` holds what was sent in the busy threads."""
    if stop.is_threadless:  # A schedule's runs there have no thread of their own to say it in.
        return [thread for thread in busy if thread != here]
    if stop.in_thread:
        return [thread for thread in busy if thread.parent_id == here.id]
    began_before = {entry.thread_id for entry in entries if entry.sent_at < stop.sent_at}
    asides = {thread.id for thread in busy if thread.kind is ThreadKind.ASIDE and thread.parent_id in began_before}
    return [thread for thread in busy if thread.id in began_before or thread.id in asides]


def overtaking_stop(thread: Thread, later_stops: Sequence[InboxEntry]) -> InboxEntry | None:
    """Of the stops that were sent after a message but came before it, returns one that was meant for its thread."""
    for stop in later_stops:
        if stop.stops == "channel" or stop.thread_id == thread.main.id:
            return stop
    return None


def sent_after_joining(
    history: Sequence[Incoming], entries: Sequence[InboxEntry], first_question: InboxEntry | None
) -> list[Incoming]:
    """Returns the messages that were sent after the bot had joined the thread."""
    messages = [entry for entry in entries if entry.sent_at > 0]
    if not messages:
        return []
    joined_at = first_question.sent_at if first_question in messages else min(entry.sent_at for entry in messages)
    return [message for message in history if message.sent_at > joined_at]
