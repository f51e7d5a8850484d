"""What the agent has beyond its own tools: MCP tools, skills, a repository's guides, and what it has learned."""

from typing import Any, Literal

from core.events.base import BaseEvent
from core.text.masking.content import Text, Texts
from core.values import Value


class Skill(Value):
    name: str
    description: Text
    path: str  # This is its SKILL.md in the sandbox.

    @property
    def line(self) -> str:
        return f"{self.name} ({self.path}): {self.description}"


class McpTool(Value):
    name: str  # The model calls it by this name.
    server: str
    own_name: str  # Its server calls it by this one.
    description: Text
    parameters: dict[str, Any]
    is_read_only: bool


class Guide(Value):
    """An AGENTS.md or a CLAUDE.md."""

    path: str
    text: Text
    is_cut: bool = False


class Equipped(BaseEvent):
    """From here on, the model has these of the team's tools and skills."""

    type: Literal["equipped"] = "equipped"
    tools: tuple[McpTool, ...] = ()
    skills: tuple[Skill, ...] = ()
    missing: Texts = ()  # These are the MCP servers that have given no list of tools.


class Guided(BaseEvent):
    """The agent has begun to work in a repository that has these."""

    type: Literal["guided"] = "guided"
    guides: tuple[Guide, ...] = ()
    skills: tuple[Skill, ...] = ()


class Learned(BaseEvent):
    """The agent keeps this note for the channel."""

    type: Literal["learned"] = "learned"
    note: Text
