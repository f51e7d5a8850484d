"""What a tool is made of.

A built-in tool is a subclass of `Action`. Its fields are its arguments, and the model reads its docstring and the
fields' descriptions. Every request pays for each of those words.
"""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Protocol, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from core.events import ActionEnded, ActionStarted, Event, Message, Skill
from core.ports.model import Need, Syntax, ToolSpec
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId, Sandbox
from core.ports.search import SearchService
from core.risk.scripts import ShellContext
from core.risk.submission import Submission
from core.settings.channel_settings import ChannelSettings
from core.text.masking.masker import Masker
from core.thread.gallery import Gallery
from core.thread.sharing import Sharing
from core.thread.surroundings import Surroundings
from core.values import storable

Text = Annotated[str, BeforeValidator(storable)]  # What runs must be exactly what is logged and judged.

_PORTABLE_KEYWORDS = ("type", "description", "enum", "items")

UNKNOWN_OUTCOME = "interrupted, so its outcome is unknown; it was not run again"


class AwaitingApprovalError(Exception):
    """People have been asked. The same call is made again once they have decided."""


class NotAllowedError(Exception):
    """The action may not run. The message tells the model why."""


class Gate(Protocol):
    async def clear(self, submission: Submission | None, *, thought: str, part: int, terminal: ShellContext) -> None:
        """Returns if a typed line may run. Otherwise raises `AwaitingApprovalError` or `NotAllowedError`."""


@dataclass(frozen=True)
class ToolContext:
    """What an action has to work with."""

    sandbox: Sandbox
    gate: Gate
    search: SearchService
    masker: Masker
    gallery: Gallery
    surroundings: Surroundings | None = None  # A stop has none, since it only fetches a command's output.
    sharing: Sharing | None = None  # A stop has none of this either.
    skills: Mapping[str, Skill] = field(default_factory=dict)
    take_inventory: Callable[[], Awaitable[list[str]]] | None = None
    typist_in_browser: Callable[[], Awaitable[str | None]] | None = None  # It names whoever has the keyboard there.
    is_read_only: bool = False  # The gate has found that the action changes nothing.
    assumed_shell: str | None = None  # The gate has judged by the shell with this stamp, without asking the sandbox.
    is_manual: bool = False  # A person asked for this very action.


@dataclass(frozen=True)
class Traits:
    """What the rest of the core needs to know about a tool, so that nothing has to test a tool's name."""

    look: ToolLook = field(default_factory=ToolLook)
    needs_sandbox: bool = True
    can_be_joined: bool = True  # It is safe to call `perform` again after a crash: that returns the first result.
    only_logs: bool = False  # It changes nothing but by its `events`, so after a crash it is simply performed again.
    uses_terminal: bool = False  # The action types in the shared terminal, and the gate judges each line at its Enter.
    checks_shell: bool = False  # The action has the sandbox check the context's `assumed_shell`.
    can_be_hurried: bool = False  # The action returns early on the sandbox's `hurry`, and loses nothing by that.
    has_live_output: bool = False  # Chat shows the action's output while it runs.
    stays_whole: bool = False  # The output is instructions, so it is not shrunk when it gets old.
    echoes_input: bool = False  # The output repeats what the model wrote, so the model is shown little of it.


class ToolCall(BaseModel):
    """A call whose arguments have been checked."""

    model_config = ConfigDict(frozen=True)

    name: ClassVar[str]
    traits: ClassVar[Traits] = Traits()
    # `ToolSpec` explains these four.
    needs: ClassVar[Need | None] = None
    aliases: ClassVar[tuple[str, ...]] = ()
    syntax: ClassVar[Syntax] = "text"
    ends_task: ClassVar[bool] = False

    @classmethod
    def spec(cls) -> ToolSpec:
        schema = cls.model_json_schema()
        properties = {name: _portable(argument) for name, argument in schema["properties"].items()}
        parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
        description = " ".join((cls.__doc__ or "").split())
        return ToolSpec(cls.name, description, parameters, cls.needs, cls.aliases, cls.syntax, cls.ends_task)

    @classmethod
    def from_arguments(cls, arguments: object) -> Self:
        return cls.model_validate(arguments)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, arguments: Any) -> Any:
        if not isinstance(arguments, dict):
            return arguments
        return {name: value for name, value in arguments.items() if value is not None}


def _portable(argument: dict[str, Any]) -> dict[str, Any]:
    """Keeps the keywords that every server takes. Gemini refuses some others, and llama.cpp makes a grammar of them."""
    kept = {keyword: value for keyword, value in argument.items() if keyword in _PORTABLE_KEYWORDS}
    for choice in argument.get("anyOf", ())[:1]:  # An optional argument is one that may be left out.
        kept = _portable(choice) | kept
    if "items" in kept:
        kept["items"] = _portable(kept["items"])
    if (default := argument.get("default")) and "description" in kept:
        kept["description"] += f", default {default}"
    return kept


class Action(ToolCall):
    """A call that does something, and shows as a step in the thread."""

    thought: str = ""  # The prompt explains it, once for all tools.

    @property
    @abstractmethod
    def input(self) -> str:
        """What people are shown of the call, such as the command."""

    @property
    @abstractmethod
    def submission(self) -> Submission | None:
        """What the gate judges, which must be what `perform` does. Typed lines have None, and are judged later."""

    def for_question(self, question: Message) -> Self:
        """Returns the action with what it takes from its task's question. Raises `NotAllowedError`."""
        return self

    @property
    def is_channel_wide(self) -> bool:
        """Whether what it keeps shows in the channel's other threads."""
        return False

    def events(self) -> list[Event]:
        """These are stored along with the result."""
        return []

    async def submission_in(self, sandbox: Sandbox) -> Submission | None:
        """A tool may have to ask the sandbox what it would do."""
        return self.submission

    @property
    def deadline(self) -> float | None:
        """The seconds after which the action is killed."""
        return None

    @property
    def needs_keyboard(self) -> bool:
        return self.traits.uses_terminal and bool(self.input)

    def refusal(self, settings: ChannelSettings) -> str | None:
        """Returns why a channel with these settings may not do this, if it may not."""
        return None

    @abstractmethod
    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded: ...


def failed(action: ActionId, status: str) -> ActionEnded:
    """Returns the result of an action that has failed with no output."""
    return ActionEnded(action=action.seq, ok=False, output="", status=status)


def unknown_outcome(action: ActionStarted) -> ActionEnded:
    return ActionEnded(action=action.seq, ok=False, output="", status=UNKNOWN_OUTCOME)
