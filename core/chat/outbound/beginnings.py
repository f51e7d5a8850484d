"""Posts the first message of a thread that the bot begins, unless that thread has nothing for people yet."""

from datetime import UTC, datetime

import structlog

from core.chat.outbound.announcements import announcements_of
from core.chat.outbound.poster import Poster
from core.events import ActionEnded, Announced, ApprovalRequested, Asked, Cleared, Event, Message, Notice
from core.ports.posts import Note
from core.store.posts import PostId
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.thread.state import ThreadState
from core.values import Thread

logger = structlog.get_logger()

_LONG_STEP_SECONDS = 15  # People should see a step that takes longer, so that they can stop it.
_REFUSED = "its channel refused the bot's post"
_NO_FIRST_WORDS = Announced(text="Standing work")  # The thread's own are damaged.


def seconds_until_worth_posting(state: ThreadState) -> float | None:
    """Returns None if only a new event can make it so."""
    if not _announcement(state).may_stay_silent or any(_is_for_people(event, state.thread) for event in state.events):
        return 0
    if state.task and state.task.action:
        return max(_LONG_STEP_SECONDS - (datetime.now(UTC) - state.task.action.at).total_seconds(), 0)
    return None


async def post_beginning(logs: ThreadLogs, poster: Poster, state: ThreadState) -> bool:
    """Returns False if the platform refuses."""
    announcement = _announcement(state)
    note = Note("info", logs.masker.hide(announcement.text), announcement.notifies)
    ref = (await poster.post(PostId(state.thread, seq=1), note)).ref
    if ref:
        await logs.database.run(lambda db: db.threads.set_posted(state.thread, ref))
    else:
        logger.error("standing work can't be posted. Check its channel's key, and that the bot is in that channel")
        await logs.database.run(lambda db: _pause_schedule_of(db, state))
    return ref is not None


def _pause_schedule_of(db: Transaction, run: ThreadState) -> None:
    """Or it would spend tokens for ever, on answers that nobody sees."""
    db.lock(run.thread.channel)
    origins = [event.origin for event in run.events if isinstance(event, Message)]
    for schedule in db.schedules.of(run.thread.channel):
        if schedule.origin in origins:
            db.schedules.save(schedule.model_copy(update={"is_paused": True, "obstacle": _REFUSED}))


def _announcement(state: ThreadState) -> Announced:
    return next((event for event in state.events[:1] if isinstance(event, Announced)), _NO_FIRST_WORDS)


def _is_for_people(event: Event, thread: Thread) -> bool:
    match event:
        case Notice(is_progress=True):
            return False
        case ApprovalRequested() | Asked() | Cleared(is_lasting=True):
            return True
        case ActionEnded():
            return event.file is not None
    return bool(announcements_of(event, thread))
