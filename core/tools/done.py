"""The `done` tool."""

from contextlib import suppress

from pydantic import Field

from core.events import Reply
from core.tools.base import Text, ToolCall
from core.tools.toolset import BadCallError, Toolset


class Done(ToolCall):
    """End the task with your answer, in Markdown."""

    name = "done"
    aliases = ("finalanswer",)
    ends_task = True

    answer: Text = Field(pattern=r"\S")


def answer_in(reply: Reply, toolset: Toolset) -> str:
    """Returns what the reply says with `done`, if it calls that."""
    for call in reply.calls:
        with suppress(BadCallError):
            parsed = toolset.parse(call)
            if isinstance(parsed, Done):
                return parsed.answer
    return ""
