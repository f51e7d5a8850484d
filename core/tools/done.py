"""The `done` tool."""

from pydantic import Field

from core.tools.base import Text, ToolCall


class Done(ToolCall):
    """End the task with your answer."""

    name = "done"
    aliases = ("finalanswer",)
    ends_task = True

    answer: Text = Field(pattern=r"\S", description="The answer, in Markdown.")
