"""What the core needs from a language model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from core.events import Reply
from core.values import Blobs, Visual

ANSWER_DELIVERED = "Delivered."  # This is the result of a call whose answer was accepted.


@dataclass(frozen=True)
class UserTurn:
    """The model is told something, by a person or by shellhand."""

    text: str
    author: str | None = None
    visuals: tuple[Visual, ...] = ()

    def __str__(self) -> str:
        return f"{self.author}: {self.text}" if self.author else self.text


@dataclass(frozen=True)
class AssistantTurn:
    """The model has replied, and its calls have their results."""

    reply: Reply
    results: Sequence[str]  # There is one result for each call, in order.
    visuals_by_call: Mapping[str, Visual] = field(default_factory=dict)  # The key is the call's id.

    @property
    def visuals(self) -> tuple[Visual, ...]:
        return tuple(self.visuals_by_call.values())


Turn = UserTurn | AssistantTurn


Need = Literal["web", "eyes", "people", "chat", "skills"]
Syntax = Literal["text", "shell", "program", "keystrokes"]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # A JSON schema.
    needs: Need | None = None  # Without that it can't work, and is not offered.
    # The rest is for models that write their calls as plain text, and is never sent to an API.
    aliases: tuple[str, ...] = ()  # Other names that such models use for it, in lower case.
    syntax: Syntax = "text"  # What its first argument is written in, which tells where that argument ends.
    ends_task: bool = False

    @property
    def declaration(self) -> dict[str, Any]:
        """The part that an API is sent."""
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


RetryListener = Callable[[str, float], None]  # It is given why a try failed, and the seconds until the next.


@dataclass(frozen=True)
class Request:
    prompt: str
    turns: Sequence[Turn]
    tools: Sequence[ToolSpec]
    blobs: Blobs = field(default_factory=dict)  # These are the bytes of the turns' visuals.
    words_only: bool = False  # The model must answer, and call no tool.
    from_the_team: str = ""  # A model with a prompt of its own still needs this part of the prompt.
    tokens_before: int = 0  # If this request only adds to the last one, the server counted this many then.
    cache_key: str = ""  # The requests of one thread share it, since they start alike.
    has_spare: bool = False  # The task has another way on, so a failing model gets few tries.
    on_retry: RetryListener | None = None


class Model(Protocol):
    name: str

    async def reply(self, request: Request) -> Reply:
        """Raises `ModelError`."""


ENVIRONMENT_MODEL = ""  # This label stands for the model that the environment names.
Models = Callable[[str], Model]  # It is given the label of one of the settings' `[models]`.
