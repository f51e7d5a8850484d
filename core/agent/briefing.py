"""What a task is told of its channel: the team's notes, and the latest tasks of other threads."""

import json
from functools import partial

from core.events import ENDING_TYPES, Answered, Briefed, Failed, Message, Stopped
from core.store.transaction import Transaction
from core.text.cutting import one_line
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.thread.log import ThreadLogs
from core.thread.state import ThreadState

_RECENT_TASKS = 5
_RECENT_MESSAGES = 50  # The recent tasks are looked for in the threads of this many messages.


async def new_briefing(logs: ThreadLogs, state: ThreadState) -> Briefed | None:
    """Returns the briefing for a task that is about to start, or None if the thread has that one already."""
    channel = state.thread.channel
    known = state.briefing or Briefed(notes=(), recent=())
    kept = await logs.database.run(lambda db: db.notes.of(channel))
    notes = tuple(note.text for note in kept if not note.is_agents)
    own_notes = tuple(note.text for note in kept if note.is_agents)
    recent = known.recent
    if not state.last_task:  # They are read once, so that the thread's prompt stays the same and is cached.
        recent = await logs.database.run(partial(_recent_tasks, channel=channel, masker=logs.masker))
    if (notes, own_notes, recent) == (known.notes, known.own_notes, known.recent):
        return None
    return Briefed(notes=notes, own_notes=own_notes, recent=recent)


def _recent_tasks(db: Transaction, channel: str, masker: Masker) -> tuple[str, ...]:
    """Returns a line for each task that the agent has ended, oldest first. Private threads are left out."""
    thread_ids = db.inbox.latest_public_thread_ids(channel, _RECENT_MESSAGES)
    events = db.events.of_types(thread_ids, ["message", *ENDING_TYPES])
    questions = {event.ref: event for event in events if isinstance(event, Message) and not event.call}
    endings = [event for event in events if isinstance(event, Answered | Failed | Stopped)]
    endings = [ending for ending in endings if ending.text or not isinstance(ending, Answered)]
    endings.sort(key=lambda ending: ending.at)
    tasks = [(questions[ending.question], ending) for ending in endings if ending.question in questions]
    return tuple(
        _describe(masked(question, masker.hide), masked(ending, masker.hide))
        for question, ending in tasks[-_RECENT_TASKS:]
    )


def _describe(question: Message, ending: Answered | Failed | Stopped) -> str:
    return f"{question.author.name} asked {_quote(question.topic)}. Outcome, {ending.type}: {_quote(ending.text)}"


def _quote(text: str) -> str:
    return json.dumps(one_line(text, 200), ensure_ascii=False)
