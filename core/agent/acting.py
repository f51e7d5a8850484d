"""Takes the task's next call, and logs it as about to run, or says why it won't."""

from copy import copy

from core.agent.answering import completed
from core.agent.failures import records_failures
from core.agent.gate.gate import TaskGate
from core.agent.keyboard import take_keyboard
from core.agent.questions import ask_people
from core.agent.readiness import wait_for_sandbox
from core.agent.runtime import Runtime
from core.events import ActionStarted, Answered, CallRefused, Event, Intervention, Reply
from core.ports.undo import Reach
from core.settings.channel_settings import ChannelSettings
from core.thread.state import ThreadState
from core.thread.task import Task
from core.tools.ask import Ask
from core.tools.base import Action, NotAllowedError
from core.tools.done import Done
from core.tools.toolset import BadCallError


@records_failures
async def act(runtime: Runtime, task: Task) -> None:
    try:
        call = runtime.toolset.parse(task.calls[0])
    except BadCallError as error:
        await runtime.log.append(CallRefused(reason=f"Error: {error}"))
        return
    if isinstance(call, Done):
        outcome = outcome_of_answer(task, call)
        if isinstance(outcome, Answered):
            outcome = await completed(runtime, task, outcome)
        await runtime.log.append(outcome)
    elif isinstance(call, Ask):
        if obstacle := _obstacle_to_any_call(task, runtime.state, runtime.settings):
            raise NotAllowedError(obstacle)
        await ask_people(runtime, task, call)
    else:
        assert isinstance(call, Action)
        await _start(runtime, task, call.for_question(task.question))


async def early_start(runtime: Runtime, task: Task, reply: Reply) -> list[Event]:
    """Returns the start of the reply's first call, if that only reads and needs no wait. `act` takes all other calls.

    These events are stored along with the reply, which saves most steps a transaction and a call to the host.
    """
    if not reply.calls:
        return []
    task = copy(task)
    task.apply(reply)
    try:
        action = runtime.toolset.parse(task.calls[0])
    except BadCallError:
        return []
    if not (isinstance(action, Action) and action.traits.checks_shell and action.submission):
        return []
    if obstacle_to(action, task, runtime.state, runtime.settings):
        return []
    cleared = await TaskGate(runtime, task).clear_if_it_only_reads(action.submission)
    if not cleared or not await runtime.services.catch_up.is_caught_up(runtime.thread.platform):
        return []
    started = await _started(runtime, task, action, action.thought or task.narration)
    return [cleared, started] if runtime.state.seq == reply.seen_through else []


def outcome_of_answer(task: Task, done: Done) -> Answered | CallRefused:
    """An answer that came in the same reply as other calls was written before their results were known."""
    if max(task.last_result.seq if task.last_result else 0, task.question_closed_seq) > task.seen_through:
        return CallRefused(reason="Not delivered: read the results above first.")
    return Answered(question=task.question.ref, through=task.seen_through, text=done.answer)


def obstacle_to(action: Action, task: Task, state: ThreadState, settings: ChannelSettings) -> str | None:
    """Returns why the model's call may not run now, whatever its risk."""
    if obstacle := _obstacle_to_any_call(task, state, settings) or action.refusal(settings):
        return obstacle
    unseen = task.intervention if task.intervention and task.intervention.seq > task.seen_through else None
    if unseen and unseen.kind is not Intervention.BROWSER:  # That is only in the way of keys, which wait for it.
        did = "reset the sandbox" if unseen.kind is Intervention.RESET else "typed in the terminal"
        return f"{unseen.by.name} {did} first. Read what they did, then decide again."
    return None


def _obstacle_to_any_call(task: Task, state: ThreadState, settings: ChannelSettings) -> str | None:
    if state.unread:
        return "a new message came first. Read it, then decide again."
    if task.question_closed_seq > task.seen_through:
        return "read the answer to your question first, then decide again."
    if task.steps >= settings.max_steps:
        return "no steps are left."
    return None


async def _start(runtime: Runtime, task: Task, action: Action) -> None:
    await runtime.services.catch_up.wait(runtime.thread.platform)
    if action.traits.needs_sandbox:
        await wait_for_sandbox(runtime, task)
    if not task.approval:  # A call that comes back from its card has passed these checks already.
        if obstacle := obstacle_to(action, task, runtime.state, runtime.settings):
            raise NotAllowedError(obstacle)
        if action.is_channel_wide and await _is_private(runtime):
            raise NotAllowedError("this thread is private, and that would show in the whole channel.")
        if action.needs_keyboard:
            await take_keyboard(runtime, task, action.input)

    gate = TaskGate(runtime, task)
    if action.needs_keyboard:
        gate.check_keys(action.input)
    thought = action.thought or task.narration
    cleared = await gate.check(await action.submission_in(runtime.sandbox), thought)
    if action.needs_keyboard:  # Keys in an editor write files, and pass no gate.
        await gate.keep_for_undo(Reach(is_typed=True))

    events: list[Event] = [cleared] if cleared else []
    events.append(await _started(runtime, task, action, thought))
    await runtime.log.append(*events)


async def _is_private(runtime: Runtime) -> bool:
    return await runtime.services.logs.database.run(lambda db: db.threads.is_private(runtime.thread.main))


async def _started(runtime: Runtime, task: Task, action: Action, thought: str) -> ActionStarted:
    boot_id = None
    sandbox_name = None
    if action.traits.needs_sandbox:
        boot_id = await runtime.sandbox.boot_id()
        sandbox_name = runtime.sandbox.name
    is_quiet = (runtime.state.chosen_steps or runtime.settings.steps) == "summary" and not task.question.call
    is_quiet = is_quiet and not action.is_channel_wide  # People must see what will outlast the thread.
    return ActionStarted(
        call=task.calls[0].id,
        tool=task.calls[0].name,
        thought=thought,
        input=action.input,
        continues=None if action.input or is_quiet else task.first_wait_seq,
        summary=task.id.seq if is_quiet else None,
        timeout=action.deadline,
        sandbox=sandbox_name,
        boot_id=boot_id,
    )
