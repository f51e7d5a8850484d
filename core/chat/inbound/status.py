"""`!status` and `!cost`."""

from datetime import UTC, datetime

from core.chat.inbound.model_choice import describe_models
from core.chat.inbound.notes import list_notes
from core.chat.inbound.request import CommandRequest
from core.events import AsideAnswered, Ending, Event, Notice
from core.reports.spending import spend_in_words, tokens_in_and_out, usage_in_words
from core.text.cutting import clip, one_line
from core.text.wording import count
from core.thread.neighbours import running_tasks
from core.thread.task import Task
from core.values import Spend, Usage


async def status(request: CommandRequest) -> Event:
    tasks = await running_tasks(request.logs, await request.thread())
    usage = await request.logs.database.run(lambda db: db.spending.total(request.channel))
    lines = [
        f"Channel: {request.channel}",
        f"Sandbox: {await _sandbox_name(request, tasks)}",
        f"Model: {', then '.join(await describe_models(request))}",
        f"Spend: {tokens_in_and_out(usage)}",
        f"Tasks running: {len(tasks) or 'none'}",
    ]
    lines += [_describe(task) for task in tasks]
    if problem := request.channels.problem:
        lines.append(f"The settings file is broken, so the last good one holds. {clip(problem, 300)}")
    lines.append(list_notes(await request.notes()))
    return Notice(text="\n".join(lines))


async def cost(request: CommandRequest) -> Event:
    state = await request.thread_state()
    spends = [event.spend for event in state.events if isinstance(event, Ending | AsideAnswered) and event.spend]
    if state.task:
        spends.append(state.task.spend(datetime.now(UTC)))
    today = await request.logs.database.run(lambda db: db.spending.today(request.channel))
    by_model = await request.logs.database.run(lambda db: db.spending.total_by_model(request.channel))
    daily_limit = request.channels[request.channel].daily_tokens

    lines = []
    if spends:
        lines.append(f"This thread: {spend_in_words(sum(spends, Spend()))}")
    lines.append(f"This channel today (UTC): {usage_in_words(today)}. The limit is {daily_limit:,}")
    lines.append(f"This channel in all: {usage_in_words(sum(by_model.values(), Usage()))}")
    if len(by_model) > 1:
        lines += [f"• {model or 'earlier'}: {usage_in_words(usage)}" for model, usage in by_model.items()]
    if unpriced := [model for model, usage in by_model.items() if model and not usage.dollars]:
        lines.append(f"No price is known for {', '.join(unpriced)}.")
    return Notice(text="\n".join(lines))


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
    question = one_line(task.question.topic, 100)
    waiting = ", waiting for approval" if task.is_waiting_for_approval else ""
    if task.open_question:
        waiting = ", waiting for an answer"
    return f"• {task.question.author.name}: {question} ({count(task.steps, 'step')} so far{waiting})"
