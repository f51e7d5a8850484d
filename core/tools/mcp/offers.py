"""Turns a server's tools into ones that every model API takes. One that is refused would fail each request."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from core.events import McpTool
from core.text.cutting import clip

SEPARATOR = "__"
MAX_TOOLS = 100  # OpenAI takes 128 in a request, and shellhand has tools of its own.
_MAX_NAME = 64
_MAX_LABEL = 30
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_MAX_DESCRIPTION = 2000

Schema = dict[str, Any]


@dataclass(frozen=True)
class Listed:
    """A tool as its server lists it."""

    name: str
    description: str
    schema: Schema
    is_read_only: bool


def masked_tool(tool: Listed, hide: Callable[[str], str]) -> Listed:
    """A server may put its own connection string in a description or a default."""
    return replace(tool, description=hide(tool.description), schema=_map_texts(tool.schema, hide))


def as_offers(label: str, tools: Sequence[Listed]) -> list[McpTool]:
    by_name = {tool.name: tool for tool in tools}
    uses = Counter(_clean_name(label, name) for name in by_name)
    return [_as_offer(_name_for(label, name, uses), label, tool) for name, tool in sorted(by_name.items())]


def _as_offer(name: str, label: str, tool: Listed) -> McpTool:
    """Anthropic refuses an argument with a name such as `$filter`, so those move into the description."""
    schema = _flattened(tool.schema)
    description = clip(tool.description, _MAX_DESCRIPTION)
    if odd := [argument for argument in schema["properties"] if not _ARGUMENT_NAME.fullmatch(argument)]:
        moved = {argument: schema["properties"].pop(argument) for argument in odd}
        schema["required"] = [argument for argument in schema["required"] if argument not in moved]
        description += f"\nIt also takes these arguments: {clip(json.dumps(moved), _MAX_DESCRIPTION)}"
    return McpTool(
        name=name,
        server=label,
        own_name=tool.name,
        description=description,
        parameters=_with_items(schema),
        is_read_only=tool.is_read_only,
    )


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [_map_texts(item, change) for item in value]
        case dict():
            return {key: _map_texts(item, change) for key, item in value.items()}
    return value


def _with_items(schema: Any) -> Any:
    """OpenAI refuses an array that does not say what it holds."""
    if isinstance(schema, list):
        return [_with_items(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    whole = {key: _with_items(part) for key, part in schema.items()}
    return {"items": {}, **whole} if whole.get("type") == "array" else whole


def _clean_name(label: str, name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"{label[:_MAX_LABEL]}{SEPARATOR}{name}")


def _name_for(label: str, name: str, uses: Counter[str]) -> str:
    clean = _clean_name(label, name)
    if len(clean) <= _MAX_NAME and len(label) <= _MAX_LABEL and uses[clean] == 1:
        return clean
    mark = hashlib.sha256(f"{label}/{name}".encode()).hexdigest()[:6]
    return f"{clean[: _MAX_NAME - len(mark) - 1]}_{mark}"


def _flattened(schema: Schema) -> Schema:
    """Anthropic refuses a choice at the root. The server still checks the arguments by its own schema."""
    musts = [schema, _referred_to(schema), *_parts(schema, "allOf")]
    properties: Schema = {}
    for part in [*_parts(schema, "anyOf"), *_parts(schema, "oneOf"), *musts]:
        if isinstance(part.get("properties"), dict):
            properties |= {name: each if isinstance(each, dict) else {} for name, each in part["properties"].items()}
    lists = [part["required"] for part in musts if isinstance(part.get("required"), list)]
    required = [name for name in properties if any(name in names for names in lists)]
    definitions: Schema = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    return {"type": "object", "properties": properties, "required": required, **definitions}


def _referred_to(schema: Schema) -> Schema:
    found: Any = schema
    for key in str(schema.get("$ref")).removeprefix("#/").split("/"):
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _parts(schema: Schema, keyword: str) -> list[Schema]:
    parts = schema.get(keyword)
    return [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
