"""Who may type in a channel's terminal. People take turns, and a task keeps it from other tasks until it ends."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from functools import partial

from core.agent.runtime import Runtime
from core.browser.keyboard import typist_in
from core.events import Intervened, Intervention
from core.store.transaction import Transaction
from core.text.cutting import clip
from core.thread.interventions import announce
from core.thread.privacy import is_hidden
from core.thread.state import ThreadState
from core.thread.task import Task
from core.tools.base import NotAllowedError
from core.tools.registry import traits_of
from core.values import Thread, ThreadKind

_MAX_MANUAL_TURN = timedelta(minutes=1)  # After this long, the process that had the command may have been killed.
_POLL_SECONDS = 0.05
_BROWSER_PATIENCE_SECONDS = 60


async def take_keyboard(runtime: Runtime, task: Task, keys: str) -> None:
    """Raises `NotAllowedError` if the task may not type now."""
    await _wait_for_browser(runtime, task)
    await _wait_for_people(runtime, task)
    thread = runtime.thread
    logs = runtime.services.logs
    if thread.kind is ThreadKind.MANUAL:
        # The agent hears before the keys go in, so that it types nothing on the strength of an old screen.
        typing = Intervened(by=task.question.author, kind=Intervention.KEYS, input=keys)
        await announce(logs, thread.channel, typing, source=thread.main)
        return
    await runtime.log.catch_up()
    has_seen_the_screen = 0 < task.screen_seq <= task.seen_through
    if task.intervention and not has_seen_the_screen:
        typist = task.intervention.by.name
        raise NotAllowedError(f"{typist} has used the terminal. Look at it again first, with empty keys.")
    holder = await logs.database.run(partial(_claim, thread=thread))
    if holder != thread:
        other = await _describe_holder(runtime, holder)
        raise NotAllowedError(f"{other} has the keyboard until it ends. Use `run`, or try again later.")


async def typist_in_browser(runtime: Runtime, task: Task) -> str | None:
    """Returns the name of whoever has the keyboard in a browser, unless this is their own `!keys`."""
    logs = runtime.services.logs
    link = await logs.database.run(lambda db: typist_in(db, logs, runtime.thread.channel))
    if not link or (runtime.thread.kind is ThreadKind.MANUAL and link.person.id == task.question.author.id):
        return None
    return link.person.name


async def _wait_for_browser(runtime: Runtime, task: Task) -> None:
    """The agent waits a while for a person to hand the keyboard back. Someone else's `!keys` is refused at once."""
    deadline = time.monotonic() + _BROWSER_PATIENCE_SECONDS
    while name := await typist_in_browser(runtime, task):
        await runtime.log.catch_up()
        if runtime.thread.kind is ThreadKind.MANUAL or runtime.state.unread or time.monotonic() > deadline:
            raise NotAllowedError(f"{name} has the keyboard, in a browser. Use `run`, or ask them for it.")
        await asyncio.sleep(10 * _POLL_SECONDS)


async def _wait_for_people(runtime: Runtime, task: Task) -> None:
    logs = runtime.services.logs
    while True:
        threads = await logs.database.run(partial(_possible_typists, channel=runtime.thread.channel))
        others = [(await logs.open(thread)).state for thread in threads if thread != runtime.thread]
        if any(_has_line_awaiting_approval(other) for other in others):
            raise NotAllowedError("a typed line is waiting for approval. Its card has to be answered first.")
        if not any(_types_first(other, task, runtime.thread) for other in others):
            return
        await asyncio.sleep(_POLL_SECONDS)


def _possible_typists(db: Transaction, channel: str) -> list[Thread]:
    holder_id = db.keyboards.holder_id(channel)
    return [thread for thread in db.threads.busy(channel) if thread.id == holder_id or thread.kind is ThreadKind.MANUAL]


def _has_line_awaiting_approval(state: ThreadState) -> bool:
    return any(traits_of(approval.request.tool).uses_terminal for approval in state.open_approvals)


def _types_first(other: ThreadState, task: Task, thread: Thread) -> bool:
    """Says whether the other thread is a person's `!keys`, which must finish before this task types."""
    asked = other.task.question if other.task else next(iter(other.unread), None)
    if not asked or not asked.call or not traits_of(asked.call.name).uses_terminal:
        return False
    if datetime.now(UTC) - asked.at > _MAX_MANUAL_TURN:
        return False
    return thread.kind is not ThreadKind.MANUAL or asked.at < task.question.at


def _claim(db: Transaction, thread: Thread) -> Thread:
    """Returns the thread that has the keyboard now. The ending of its task frees the keyboard again."""
    db.lock(thread.channel)
    if holder := db.threads.by_id(db.keyboards.holder_id(thread.channel)):
        return holder
    db.keyboards.give_to(thread)
    return thread


async def _describe_holder(runtime: Runtime, holder: Thread) -> str:
    logs = runtime.services.logs
    if await logs.database.run(lambda db: is_hidden(db, holder, viewer=runtime.thread)):
        return "another task"
    task = (await logs.open(holder)).state.last_task
    assert task
    return f"the task that {task.question.author.name} asked for ({clip(task.question.topic, 100)!r})"
