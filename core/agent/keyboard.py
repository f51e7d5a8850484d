"""Who may type in a channel's terminal. People take turns, and a task keeps it from other tasks until it ends."""

import asyncio
from datetime import UTC, datetime, timedelta

from core.events import Intervened
from core.store.threads import Threads
from core.text.cutting import clip
from core.thread.log import Log, Task

_LONGEST_TURN = timedelta(minutes=1)  # Its process may have been killed.


async def take_keyboard(log: Log, task: Task, keys: str, threads: Threads) -> str | None:
    """Returns why not, if it may not."""
    channel = log.thread.channel
    while True:
        others = [
            await Log.load(threads, thread) for thread in await threads.may_be_typing(channel) if thread != log.thread
        ]
        if any(other.open_approval and other.open_approval.request.tool == "keys" for other in others):
            return "a typed line is waiting for approval. Its card has to be answered first."
        if not any(_is_ahead(other, task) for other in others):
            break
        await asyncio.sleep(0.05)
    if task.is_by_hand:  # Before the keys go in, so that the agent types nothing on the strength of an old screen.
        await threads.tell(channel, Intervened(by=task.question.author, tool="keys", input=keys), log.thread.main)
        return None
    await log.append()
    if task.intervention and not 0 < task.looked <= task.saw:
        return f"{task.intervention.by.name} has typed in the terminal. Look at it again first, with empty keys."
    if (holder := await threads.claim_keyboard(log.thread)) != log.thread:
        other = (await Log.load(threads, holder)).last_task
        assert other
        named = f"the task that {other.question.author.name} asked for ({clip(other.question.topic, 100)!r})"
        holding = "another task" if await threads.is_hidden(holder, log.thread) else named
        return f"{holding} has the keyboard until it ends. Use `run`, or try again later."
    return None


def _is_ahead(other: Log, task: Task) -> bool:
    """Whether a person's `!keys` has yet to finish before this task types."""
    asked = other.task.question if other.task else next(iter(other.unread), None)
    if not (asked and asked.call and asked.call.name == "keys"):
        return False
    is_stale = datetime.now(UTC) - asked.at > _LONGEST_TURN
    return not is_stale and (asked.at < task.question.at or not task.is_by_hand)
