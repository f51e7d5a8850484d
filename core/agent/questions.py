"""Suspends a task on a question, and goes on with it. A task that waits holds no slot, and no keyboard."""

from datetime import UTC, datetime, timedelta

from core.agent.runtime import Runtime
from core.events import Asked, QuestionClosed
from core.thread.attention import called_to_question
from core.thread.task import Task
from core.tools.ask import Ask
from core.tools.base import NotAllowedError

_PATIENCE = timedelta(hours=24)


async def ask_people(runtime: Runtime, task: Task, call: Ask) -> None:
    if not runtime.services.is_attended:
        raise NotAllowedError("nobody is there to answer. Take the safest course, or say with `done` what you need.")
    patience = _PATIENCE
    if task.question.origin:  # Alerts and further runs wait behind it.
        patience = timedelta(seconds=runtime.settings.approval_timeout)
    asked = Asked(
        text=call.question,
        options=tuple(" ".join(option.split()) for option in call.options),
        notifies=called_to_question(task, runtime.settings),
        needs_mention=runtime.state.is_muted,
        expires_at=datetime.now(UTC) + patience,
    )
    await runtime.log.append(asked)


async def resume(runtime: Runtime, closing: QuestionClosed) -> bool:
    """Returns False if the task has to wait for a slot."""
    if not await runtime.take_slot():
        return False
    await runtime.log.append(closing)
    return True
