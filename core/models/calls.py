"""Builds tool calls for the models whose replies don't come with ready-made calls."""

import secrets
from collections.abc import Sequence

from core.ports.model import ToolSpec
from core.values import Call


def new_call(name: str, arguments: str) -> Call:
    return Call(id=new_call_id(), name=name, arguments=arguments)


def new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def first_argument(tool: ToolSpec) -> str:
    """Returns the name of the argument that a call in plain text fills."""
    return str(tool.parameters["required"][0])


def final_tool(tools: Sequence[ToolSpec]) -> ToolSpec | None:
    """Returns the tool that gives the answer and ends the task."""
    return next((tool for tool in tools if tool.ends_task), None)
