from pydantic import Field

from core.tools.base import Tool


class Done(Tool):
    """End the task with your answer."""

    name = "done"

    answer: str = Field(pattern=r"\S", description="The answer, in Markdown.")
