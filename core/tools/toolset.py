"""The tools that a thread may call."""

import json
from collections.abc import Sequence
from typing import Protocol

from pydantic import ValidationError

from core.ports.model import ToolSpec
from core.text.cutting import clip
from core.tools.base import ToolCall
from core.values import Call


class Tool(Protocol):
    """A subclass of `ToolCall` is such a tool, but a tool that has only a schema needs no class of its own."""

    def spec(self) -> ToolSpec: ...

    def from_arguments(self, arguments: object) -> ToolCall:
        """Raises pydantic's `ValidationError` if the arguments are wrong."""


class BadCallError(Exception):
    """The message tells the model what to correct."""


class Toolset:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.specs = [tool.spec() for tool in tools]
        self._by_name = {spec.name: tool for spec, tool in zip(self.specs, tools, strict=True)}

    def joined_by(self, tools: Sequence[Tool]) -> "Toolset":
        """Takes the specs over, since making one from a class is slow."""
        joined = Toolset(tools)
        joined.specs = self.specs + joined.specs
        joined._by_name = self._by_name | joined._by_name
        return joined

    def parse(self, call: Call) -> ToolCall:
        if call.name not in self._by_name:
            raise BadCallError(f"Unknown tool {clip(call.name, 80)!r}. The tools are: {', '.join(self._by_name)}.")
        try:
            arguments = json.loads(call.arguments or "{}", strict=False)  # Models put raw newlines in strings.
            return self._by_name[call.name].from_arguments(arguments)
        except ValidationError as error:
            raise BadCallError(f"Invalid arguments for {call.name}. {_describe(error)}.") from None
        except (ValueError, RecursionError) as error:
            raise BadCallError(f"The arguments are not valid JSON ({error}): {clip(call.arguments, 200)}") from None


def _describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        place = ".".join(str(part) for part in problem["loc"]) or "arguments"
        problems.append(f"{place}: {problem['msg'].removeprefix('Value error, ')}")
    return "; ".join(problems)
