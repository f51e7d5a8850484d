"""Turns a server's tools into ones that every model API takes. One that is refused would fail each request."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from core.events import McpTool
from core.text.cutting import clip

SEPARATOR = "__"
MAX_TOOLS = 100  # OpenAI takes 128 in a request, and shellhand has tools of its own.
_MAX_NAME = 64
_MAX_LABEL = 30
_MAX_DESCRIPTION = 2000

Schema = dict[str, Any]


@dataclass(frozen=True)
class Listed:
    """A tool as its server lists it."""

    name: str
    description: str
    schema: Schema
    is_read_only: bool


def as_offers(label: str, tools: Sequence[Listed]) -> list[McpTool]:
    by_name = {tool.name: tool for tool in tools}
    uses = Counter(_clean_name(label, name) for name in by_name)
    return [
        McpTool(
            name=_name_for(label, name, uses),
            server=label,
            own_name=name,
            description=clip(tool.description, _MAX_DESCRIPTION),
            parameters=_flattened(tool.schema),
            is_read_only=tool.is_read_only,
        )
        for name, tool in sorted(by_name.items())
    ]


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
    musts = [schema, *_parts(schema, "allOf")]
    properties: Schema = {}
    for part in [*_parts(schema, "anyOf"), *_parts(schema, "oneOf"), *musts]:
        if isinstance(part.get("properties"), dict):
            properties |= {name: each if isinstance(each, dict) else {} for name, each in part["properties"].items()}
    lists = [part["required"] for part in musts if isinstance(part.get("required"), list)]
    required = [name for name in properties if any(name in names for names in lists)]
    definitions: Schema = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    return {"type": "object", "properties": properties, "required": required, **definitions}


def _parts(schema: Schema, keyword: str) -> list[Schema]:
    parts = schema.get(keyword)
    return [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
