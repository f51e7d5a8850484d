"""The `ask` tool."""

from typing import Annotated

from pydantic import Field

from core.tools.base import Text, ToolCall

MAX_OPTIONS = 9  # Each has a number's emoji.


class Ask(ToolCall):
    """Ask people, and wait."""

    name = "ask"
    needs = "people"

    # With these limits, a question fits in one message on every platform.
    question: Text = Field(pattern=r"\S", max_length=800)
    options: list[Annotated[Text, Field(pattern=r"\S", max_length=100)]] = Field([], max_length=MAX_OPTIONS)
