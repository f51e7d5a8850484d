"""Where a platform has no threads, a conversation would go on for ever. `!new` ends it, and so does a long silence."""

from datetime import UTC, datetime, timedelta
from functools import partial

from core.chat.inbound.incoming import Envelope
from core.chat.inbound.request import CommandRequest
from core.events import Event, Notice
from core.store.transaction import Transaction
from core.values import Thread, is_console

_LONG_SILENCE = timedelta(hours=12)
_WHAT_STAYS = "The sandbox's files and the channel's notes are still there."
AFTER_SILENCE = Notice(text=f"It has been a while, so this is a fresh conversation. {_WHAT_STAYS}")


async def new(request: CommandRequest) -> Event:
    if is_console(request.channel):
        return Notice(text="Each run of `shellhand chat` is a conversation of its own. Leave, and start it again.")
    if not request.message.is_threadless:
        return Notice(text="Here, each thread is a conversation of its own. For a fresh one, mention me outside it.")
    if not await request.logs.database.run(partial(_close_on_request, envelope=request.message)):
        return Notice(text="A task is still running here, or its job is. Wait or send !stop, and then send !new again.")
    unread = " I did not act on the rest of that message, so please send it again." if request.argument else ""
    return Notice(text=f"This is a fresh conversation. {_WHAT_STAYS}{unread}")


def close_after_silence(db: Transaction, envelope: Envelope) -> bool:
    """Says whether the conversation was closed."""
    thread = _conversation(db, envelope)
    if not thread or _is_busy(db, thread):
        return False
    if datetime.now(UTC) - db.threads.last_active(thread) < _LONG_SILENCE:
        return False
    db.threads.close(thread)
    return True


def _close_on_request(db: Transaction, envelope: Envelope) -> bool:
    """Returns False if the conversation has to stay open."""
    thread = _conversation(db, envelope)
    if not thread:
        return True
    if _is_busy(db, thread):
        return False
    db.threads.close(thread)
    db.threads.set_private(thread, True)  # Otherwise the fresh one would be told of its latest tasks.
    return True


def _conversation(db: Transaction, envelope: Envelope) -> Thread | None:
    """Returns None also for a second delivery, which must not close the conversation that the first one began."""
    db.lock(envelope.channel)
    if db.inbox.find(envelope.channel, envelope.ref):
        return None
    return db.threads.find(envelope.channel, envelope.thread)


def _is_busy(db: Transaction, thread: Thread) -> bool:
    return any(busy.main.id == thread.id for busy in db.threads.busy(thread.channel))
