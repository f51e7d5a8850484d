"""Ends a manual command, such as `!run`. It has passed the same gate as any call, and the agent hears of it."""

from collections.abc import Sequence

from core.agent.failures import records_failures
from core.agent.runtime import Runtime
from core.agent.sealing import seal_changes
from core.events import Answered, ApprovalDecided, CallRefused, Event, Failed, Intervened, Intervention
from core.thread.interventions import announce
from core.thread.task import Task


@records_failures
async def finish_manual_command(runtime: Runtime, task: Task) -> None:
    await seal_changes(runtime.sandbox, task)
    result = task.last_result
    action = runtime.state.start_of(result) if result else None
    if result and action and action.input and action.tool in set(Intervention):
        done = Intervened(
            by=task.question.author,
            kind=Intervention(action.tool),
            input=action.input,
            output=result.output,
            status=result.status,
        )
        await announce(runtime.services.logs, runtime.thread.channel, done, source=runtime.thread.main)
    text = _refusal(runtime.state.events)
    ending = Answered if result and result.ok else Failed
    await runtime.log.append(ending(question=task.question.ref, through=task.seen_through, text=text))


def _refusal(events: Sequence[Event]) -> str:
    """The command's step or card says all there is to say, unless the command never got that far."""
    if any(isinstance(event, ApprovalDecided) and event.outcome != "approved" for event in events):
        return ""
    return "".join(event.reason for event in events if isinstance(event, CallRefused))
