"""A tool is the model of its arguments. Its docstring and field descriptions are what the LLM reads."""

import inspect
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from core.events import ActionEnded
from core.ports.model import Syntax, ToolSpec
from core.ports.sandbox import ActionId, Sandbox
from core.ports.search import SearchService
from core.risk.scripts import ShellContext
from core.risk.submission import Submission
from core.text.masking.masker import Masker
from core.values import storable

Text = Annotated[str, BeforeValidator(storable)]  # So that what runs is what is logged and judged.


class AwaitingApprovalError(Exception):
    """People have been asked. The same call is made again once they have decided."""


class NotAllowedError(Exception):
    """Its message is for the model."""


class Gate(Protocol):
    async def clear(self, action: Submission | None, *, thought: str, part: int, terminal: ShellContext) -> None:
        """Returns if it may run, and otherwise raises one of the two above."""


@dataclass(frozen=True)
class ToolContext:
    """What an action has to work with."""

    sandbox: Sandbox
    gate: Gate
    search: SearchService
    masker: Masker
    is_read_only: bool = False  # As the gate has found.


class Tool(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    syntax: ClassVar[Syntax] = "text"
    ends_task: ClassVar[bool] = False

    thought: str = Field(default="", description="One short sentence for the team: what you are doing, and why.")

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, arguments: Any) -> Any:
        return {k: v for k, v in arguments.items() if v is not None} if isinstance(arguments, dict) else arguments

    @classmethod
    def spec(cls) -> ToolSpec:
        schema = cls.model_json_schema()
        properties = {
            name: {key: value for key, value in field.items() if key != "title"}
            for name, field in schema["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": schema["required"]}
        return ToolSpec(
            cls.name, inspect.cleandoc(cls.__doc__ or ""), parameters, cls.aliases, cls.syntax, cls.ends_task
        )


class Action(Tool):
    """A tool that does something, and shows as a step in the thread."""

    needs_sandbox: ClassVar[bool] = True
    can_be_joined: ClassVar[bool] = True  # Performing it again only fetches its result.

    @property
    @abstractmethod
    def input(self) -> str:
        """What people are shown of it."""

    @property
    def needs_keyboard(self) -> bool:
        return False

    @property
    @abstractmethod
    def submission(self) -> Submission | None:
        """What the gate must clear before it starts. None if that shows only as it goes."""

    @abstractmethod
    async def perform(self, action: ActionId, means: ToolContext) -> ActionEnded: ...
