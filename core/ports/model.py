"""What the core needs from a language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from core.events import Reply


@dataclass(frozen=True)
class UserTurn:
    """Words for the model, from a person or from shellhand."""

    text: str
    author: str | None = None

    def __str__(self) -> str:
        return f"{self.author}: {self.text}" if self.author else self.text


@dataclass(frozen=True)
class AssistantTurn:
    reply: Reply
    results: Sequence[str]  # One for each call, in order.


Turn = UserTurn | AssistantTurn


Syntax = Literal["text", "shell", "program", "keystrokes"]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # A JSON schema.
    # The rest is for models that write their calls as plain text, and is never sent to an API.
    aliases: tuple[str, ...] = ()  # Other names that such models use for it, in lower case.
    syntax: Syntax = "text"  # What its first argument is written in, which tells where that argument ends.
    ends_task: bool = False

    @property
    def declaration(self) -> dict[str, Any]:
        """The part that an API is sent."""
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


@dataclass(frozen=True)
class Request:
    prompt: str
    turns: Sequence[Turn]
    tools: Sequence[ToolSpec]
    words_only: bool = False
    from_the_team: str = ""  # The part of the prompt that a model with a prompt of its own still needs.
    tokens_before: int = 0  # What the server counted in the last request, if this one only adds to that.


class Model(Protocol):
    name: str

    async def reply(self, request: Request) -> Reply:
        """Raises `ModelError`."""
