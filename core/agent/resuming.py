"""Taking up an action that an earlier run had logged. It may have begun, and must not happen twice."""

from datetime import UTC, datetime, timedelta

from core import tools
from core.agent.gate import TaskGate
from core.events import ActionEnded
from core.ports.dispatcher import Hearing
from core.ports.sandbox import ActionId
from core.thread.log import Log, Task
from core.tools.base import Action, NotAllowedError, ToolContext

_RECEIPTS_LAST = timedelta(days=6)  # A host deletes them after seven.


async def resume(log: Log, task: Task, means: ToolContext, gate: TaskGate, hearing: Hearing) -> ActionEnded | None:
    """None if a stop has come first."""
    action, tool = task.action, tools.parse(task.calls[0], task.is_by_hand)
    assert action
    assert isinstance(tool, Action)
    if not tool.can_be_joined:
        return tools.unknown_outcome(action)
    has_begun = await means.sandbox.has_receipt(ActionId(task.id, action.seq))
    if not has_begun and not await _would_have_its_receipt(task, means):
        return tools.unknown_outcome(action)
    if not has_begun or tool.needs_keyboard:  # Something new is about to start.
        await hearing.until_caught_up(log.thread.platform)
        await log.append()
        if log.stops:
            return None
    if not has_begun and tool.submission:
        try:  # Its folder or its variables may have changed meanwhile.
            await gate.clearance(tool.submission, action.thought)
        except NotAllowedError as refusal:
            return ActionEnded(action=action.seq, ok=False, output="", status=f"not run: {refusal}")
    return await tools.perform(task, means)


async def _would_have_its_receipt(task: Task, means: ToolContext) -> bool:
    """Had it begun. Receipts go with a sandbox that is removed, and those that are kept in memory at a restart."""
    assert task.action
    if task.approval and task.approval.request.tool == "keys" and not task.action.life:
        return True  # A lone Enter that was held for its card, from before an action named the sandbox's life.
    is_recent = datetime.now(UTC) - task.action.at < _RECEIPTS_LAST
    return is_recent and task.action.life == await means.sandbox.boot_id()
