"""Has the task's logged action performed, once at the most, and logs its result."""

from datetime import UTC, datetime, timedelta
from functools import partial

from core.agent.failures import records_failures
from core.agent.gate.gate import TaskGate
from core.agent.guiding import new_guidance, paths_in
from core.agent.inventory import take_inventory
from core.agent.jobs import hurrying_for_people
from core.agent.keyboard import typist_in_browser
from core.agent.runtime import Runtime
from core.events import ActionEnded, ActionStarted
from core.ports.sandbox import ActionId
from core.thread.sharing import Sharing
from core.thread.surroundings import Surroundings
from core.thread.task import Task
from core.tools.base import Action, NotAllowedError, ToolContext, unknown_outcome
from core.values import ThreadKind

_MAX_REMARKS = 3
_RESTARTED = "shellhand was restarted"
_STILL_OPEN = "its card is still open, so don't send it again"
_RECEIPT_LIFETIME = timedelta(days=6)  # A host deletes its receipts after seven days.


@records_failures
async def observe(runtime: Runtime, task: Task) -> None:
    started = task.action
    action = runtime.toolset.parse(task.calls[0])
    assert started
    assert isinstance(action, Action)
    action = action.for_question(task.question)
    was_logged_just_now = started.seq > runtime.seq_at_start
    if was_logged_just_now or action.traits.only_logs:
        result: ActionEnded | None = await _perform(runtime, task, started, action)
    else:
        result = await _resume(runtime, task, started, action)
    if not result:
        return
    paths = paths_in(action.input) if action.traits.needs_sandbox and not task.question.call else []
    guidance = await new_guidance(runtime, paths) if paths else []
    await runtime.log.append(*action.events(), await _with_unsent_writes(runtime, task, result), *guidance)


async def _with_unsent_writes(runtime: Runtime, task: Task, result: ActionEnded) -> ActionEnded:
    """A program may swallow the proxy's answer, and a restart leaves it with none."""
    if not runtime.settings.credentials:
        return result
    await runtime.log.catch_up()
    since = task.last_result.seq if task.last_result else 0
    remarks = [result.status]
    for approval in runtime.state.held_writes(task):
        held, decision = approval.request.held, approval.decision
        assert held
        if not decision and approval.id > since:
            is_from_before = held.action == result.action and approval.id <= runtime.seq_at_start
            remarks.append(f"not sent ({held.summary}): {_RESTARTED if is_from_before else _STILL_OPEN}")
        elif decision and decision.outcome != "approved" and decision.seq > since:
            remarks.append(f"not sent ({held.summary}): {approval.denial.removesuffix('.')}")
    return result.model_copy(update={"status": "; ".join(remarks[: _MAX_REMARKS + 1])})


async def _perform(runtime: Runtime, task: Task, started: ActionStarted, action: Action) -> ActionEnded:
    context = ToolContext(
        runtime.sandbox,
        TaskGate(runtime, task),
        runtime.services.search,
        runtime.services.logs.masker,
        runtime.gallery,
        Surroundings(runtime.state, runtime.services.open_rooms),
        Sharing(runtime.thread, runtime.sandbox, runtime.services.logs.masker),
        skills=runtime.state.skills,
        take_inventory=partial(take_inventory, runtime, task),
        typist_in_browser=partial(typist_in_browser, runtime, task),
        is_read_only=task.cleared is not None and task.cleared.risk == "read",
        assumed_shell=task.cleared.assumed_shell if task.cleared else None,
        is_manual=runtime.thread.kind is ThreadKind.MANUAL,
    )
    action_id = ActionId(task.id, started.seq)
    if not action.traits.can_be_hurried or runtime.thread.parent_id:
        return await action.perform(action_id, context)
    with hurrying_for_people(runtime, action_id):
        return await action.perform(action_id, context)


async def _resume(runtime: Runtime, task: Task, started: ActionStarted, action: Action) -> ActionEnded | None:
    """Takes up an action from an earlier run, which may have begun. Returns None if a stop has come first."""
    if not action.traits.can_be_joined:
        return unknown_outcome(started)
    has_begun = await runtime.sandbox.has_receipt(ActionId(task.id, started.seq))
    if not has_begun and not await _is_known_not_to_have_begun(runtime, task, started, action):
        return unknown_outcome(started)
    if not has_begun or action.needs_keyboard:  # Something new is about to start.
        await runtime.services.catch_up.wait(runtime.thread.platform)
        await runtime.log.catch_up()
        if runtime.state.stops:
            return None
    if not has_begun and action.submission:
        try:  # The folder or the variables may have changed meanwhile.
            await TaskGate(runtime, task).check(action.submission, started.thought)
        except NotAllowedError as refusal:
            return ActionEnded(action=started.seq, ok=False, output="", status=f"not run: {refusal}")
    return await _perform(runtime, task, started, action)


async def _is_known_not_to_have_begun(runtime: Runtime, task: Task, started: ActionStarted, action: Action) -> bool:
    """A missing receipt proves it, unless the sandbox was removed or restarted, or the receipt has expired."""
    if task.approval and action.traits.uses_terminal and not started.boot_id:
        return True  # Database schema 4 stored no boot id. An Enter that waited for approval has not been pressed.
    is_recent = datetime.now(UTC) - started.at < _RECEIPT_LIFETIME
    return is_recent and started.boot_id == await runtime.sandbox.boot_id()
