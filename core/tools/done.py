from pydantic import Field

from core.tools.base import Text, Tool


class Done(Tool):
    """End the task with your answer."""

    name = "done"
    aliases = ("finalanswer",)
    ends_task = True

    answer: Text = Field(pattern=r"\S", description="The answer, in Markdown.")
