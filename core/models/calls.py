"""Builds tool calls where a reply has no ready-made ones, and makes a model's own fit to be sent back."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from core.ports.model import ToolSpec
from core.values import Call, storable


def new_call(name: str, arguments: str) -> Call:
    return Call(id=new_call_id(), name=name, arguments=arguments)


def new_call_id() -> str:
    """Nine letters and digits suit every server."""
    return secrets.token_hex()[:9]


def parse_arguments(arguments: str) -> dict[str, Any]:
    """Returns no arguments if the JSON is broken."""
    try:
        parsed = storable(json.loads(arguments, strict=False))
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def valid_json(arguments: str) -> str:
    """Mends the arguments if it must, since llama.cpp and vLLM refuse every request whose history holds broken JSON."""
    parsed = parse_arguments(arguments)
    with suppress(ValueError, RecursionError):
        if json.loads(arguments) == parsed:
            return arguments
    return json.dumps(parsed)


def first_argument(tool: ToolSpec) -> str:
    """Returns the name of the argument that a call in plain text fills."""
    others = [name for name in tool.parameters["properties"] if name != "thought"]
    return str((tool.parameters["required"] or others or ["thought"])[0])


def final_tool(tools: Sequence[ToolSpec]) -> ToolSpec | None:
    """Returns the tool that gives the answer and ends the task."""
    return next((tool for tool in tools if tool.ends_task), None)
