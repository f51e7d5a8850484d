"""The tools that the model has."""

import json
from contextlib import suppress

from pydantic import ValidationError

from core.events import ActionEnded, ActionStarted, Reply
from core.ports.sandbox import ActionId
from core.text.cutting import clip
from core.thread.log import Task
from core.tools.base import Action, Tool, ToolContext
from core.tools.done import Done
from core.tools.edit_file import EditFile
from core.tools.keys import Keys
from core.tools.reset import Reset
from core.tools.run import UNKNOWN_OUTCOME, Run
from core.tools.run_code import RunCode
from core.tools.search.tool import Search
from core.tools.share_file import ShareFile
from core.tools.write_file import WriteFile
from core.values import Call

TOOLS: dict[str, type[Tool]] = {
    tool.name: tool for tool in (Run, Keys, RunCode, WriteFile, EditFile, Search, ShareFile, Done)
}
SPECS = [tool.spec() for tool in TOOLS.values()]


class BadCallError(Exception):
    """Its message tells the model what to correct."""


def parse(call: Call, by_hand: bool = False) -> Tool:
    if by_hand and call.name == Reset.name:
        return Reset()
    if call.name not in TOOLS:
        raise BadCallError(f"Unknown tool {clip(call.name, 80)!r}. The tools are: {', '.join(TOOLS)}.")
    try:
        arguments = json.loads(call.arguments or "{}", strict=False)  # Models put raw newlines in strings.
        return TOOLS[call.name].model_validate(arguments)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, p['loc'])) or 'arguments'}: {p['msg'].removeprefix('Value error, ')}"
            for p in error.errors()
        )
        raise BadCallError(f"Invalid arguments for {call.name}. {'; '.join(problems)}.") from None
    except (ValueError, RecursionError) as error:
        raise BadCallError(f"The arguments are not valid JSON ({error}): {clip(call.arguments, 200)}") from None


async def perform(task: Task, means: ToolContext) -> ActionEnded:
    """Carries out the task's logged action, or joins it if it has begun."""
    action = parse(task.calls[0], task.is_by_hand)
    assert task.action
    assert isinstance(action, Action)
    return await action.perform(ActionId(task.id, task.action.seq), means)


def can_join(action: ActionStarted) -> bool:
    tool = TOOLS.get(action.tool, Reset)
    return issubclass(tool, Action) and tool.can_be_joined


def unknown_outcome(action: ActionStarted) -> ActionEnded:
    return ActionEnded(action=action.seq, ok=False, output="", status=UNKNOWN_OUTCOME)


def words_of(reply: Reply) -> str:
    """What the model said to people, with `done` or without."""
    for call in reply.calls:
        with suppress(BadCallError):
            if isinstance(tool := parse(call), Done):
                return tool.answer
    return reply.text.strip()
