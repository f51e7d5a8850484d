"""A person's own command. It passes the same gate as the agent's, and the agent hears of it."""

from core.events import ActionStarted, Answered, ApprovalDecided, CallRefused, Failed, Intervened
from core.store.threads import Threads
from core.thread.log import Log, Task


async def conclude(log: Log, task: Task, threads: Threads) -> None:
    result, question = task.last_result, task.question
    action = next((event for event in log.events if isinstance(event, ActionStarted)), None)
    if action and result and action.input:
        outcome = result.model_dump(include={"output", "status"})
        done = Intervened.model_validate({"by": question.author, "tool": action.tool, "input": action.input, **outcome})
        await threads.tell(log.thread.channel, done, log.thread.main)
    # Its step or its card has said all there is to say, except where it never got that far.
    has_card_said_it = any(isinstance(event, ApprovalDecided) and event.outcome != "approved" for event in log.events)
    refusals = [event.reason for event in log.events if isinstance(event, CallRefused) and not has_card_said_it]
    ending = Answered if result and result.ok else Failed
    await log.append(ending(question=question.ref, through=task.saw, text="".join(refusals)))
