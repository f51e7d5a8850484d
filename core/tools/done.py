"""The `done` tool."""

from contextlib import suppress

from pydantic import field_validator

from core.events import Reply
from core.tools.base import Text, ToolCall
from core.tools.toolset import BadCallError, Toolset


class Done(ToolCall):
    """End the task with your Markdown answer."""

    name = "done"
    aliases = ("finalanswer",)
    ends_task = True

    answer: Text

    @field_validator("answer")
    @classmethod
    def _blank_is_empty(cls, answer: str) -> str:
        return answer if answer.strip() else ""


def answer_in(reply: Reply, toolset: Toolset) -> str:
    """Returns what the reply says with `done`, if it calls that."""
    for call in reply.calls:
        with suppress(BadCallError):
            parsed = toolset.parse(call)
            if isinstance(parsed, Done):
                return parsed.answer
    return ""
