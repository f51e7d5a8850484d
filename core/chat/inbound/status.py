"""`!status` and `!cost`."""

from datetime import UTC, datetime
from functools import partial

from core.chat.inbound.notes import list_notes
from core.chat.inbound.request import CommandRequest
from core.events import Ending, Event, Notice
from core.reports.spending import spend_in_words, usage_in_words
from core.store.transaction import Transaction
from core.text.cutting import clip
from core.text.wording import count
from core.thread.privacy import is_hidden
from core.thread.task import Task
from core.values import Spend, Thread


async def status(request: CommandRequest) -> Event:
    tasks = await _running_tasks(request)
    usage = await request.logs.database.run(lambda db: db.spending.total(request.channel))
    lines = [
        f"Channel: {request.channel}",
        f"Sandbox: {await _sandbox_name(request, tasks)}",
        f"Model: {request.model_name}",
        f"Spend: {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out",
        f"Tasks running: {len(tasks) or 'none'}",
    ]
    lines += [_describe(task) for task in tasks]
    if problem := request.channels.problem:
        lines.append(f"The settings file is broken, so the last good one holds. {clip(problem, 300)}")
    lines.append(list_notes(await request.notes()))
    return Notice(text="\n".join(lines))


async def cost(request: CommandRequest) -> Event:
    state = await request.thread_state()
    spends = [event.spend for event in state.events if isinstance(event, Ending) and event.spend]
    if state.task:
        spends.append(state.task.spend(datetime.now(UTC)))
    today = await request.logs.database.run(lambda db: db.spending.today(request.channel))
    total = await request.logs.database.run(lambda db: db.spending.total(request.channel))
    daily_limit = request.channels[request.channel].daily_tokens

    lines = []
    if spends:
        lines.append(f"This thread: {spend_in_words(sum(spends, Spend()))}")
    lines.append(f"This channel today (UTC): {usage_in_words(today)}. The limit is {daily_limit:,}")
    lines.append(f"This channel in all: {usage_in_words(total)}")
    if total.tokens and not total.dollars:
        lines.append(f"No price is known for {request.model_name}.")
    return Notice(text="\n".join(lines))


async def _running_tasks(request: CommandRequest) -> list[Task]:
    threads = await request.logs.database.run(partial(_busy_threads_in_sight, viewer=await request.thread()))
    logs = [await request.logs.open(thread) for thread in threads]
    return [log.state.task for log in logs if log.state.task]


def _busy_threads_in_sight(db: Transaction, viewer: Thread) -> list[Thread]:
    return [thread for thread in db.threads.busy(viewer.channel) if not is_hidden(db, thread, viewer)]


async def _sandbox_name(request: CommandRequest, tasks: list[Task]) -> str:
    """A running action stays where it is, even if the settings have come to name another sandbox."""
    for task in tasks:
        if task.action and task.action.sandbox:
            return task.action.sandbox
    sandbox = request.sandboxes(request.channel)
    if not tasks:
        await sandbox.follow_settings()
    return sandbox.name


def _describe(task: Task) -> str:
    question = clip(" ".join(task.question.topic.split()), 100)
    waiting = ", waiting for approval" if task.is_waiting_for_approval else ""
    return f"• {task.question.author.name}: {question} ({count(task.steps, 'step')} so far{waiting})"
