"""Parses TOML, and finds the line of each key for error messages."""

import tomllib
from collections.abc import Iterator
from typing import Any

import tree_sitter_toml
from tree_sitter import Language, Node, Parser

from core.errors import SettingsError

KeyPath = tuple[str, ...]  # A key, after the keys of the tables that hold it.
Table = dict[str, Any]

_TOML = Language(tree_sitter_toml.language())


def parse_toml(text: str) -> Table:
    """Strips each text value, and drops the keys whose text is then empty."""
    try:
        return _without_blank_values(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        fix = 'Text values and channel keys need "quotes".'
        if "\u00a0" in text:  # Text that was copied from a web page has no-break spaces, which can't be seen.
            fix = f"The file has no-break spaces, so type that line's spaces again. {fix}"
        raise SettingsError(f"not valid TOML: {error}. {fix}") from None


def key_lines(text: str) -> dict[KeyPath, int]:
    """Returns the line on which each key first appears. tomllib keeps no positions, so this asks tree-sitter."""
    document = Parser(_TOML).parse(text.encode()).root_node
    lines: dict[KeyPath, int] = {}
    for path, line in _walk_keys(document, ()):
        for length in range(1, len(path) + 1):
            lines.setdefault(path[:length], line)
    return lines


def _walk_keys(node: Node, parents: KeyPath) -> Iterator[tuple[KeyPath, int]]:
    if node.type in ("table", "table_array_element", "pair"):
        parents += _key_path(node.named_children[0])
        yield parents, node.start_point.row + 1
    for child in node.named_children:
        yield from _walk_keys(child, parents)


def _key_path(key: Node) -> KeyPath:
    if key.type == "dotted_key":
        return tuple(name for part in key.named_children for name in _key_path(part))
    name = (key.text or b"").decode()
    return (name[1:-1] if key.type == "quoted_key" else name,)


def _without_blank_values(table: Table) -> Table:
    kept: Table = {}
    for key, value in table.items():
        if isinstance(value, dict):
            kept[key] = _without_blank_values(value)
        elif not isinstance(value, str):
            kept[key] = value
        elif value.strip():
            kept[key] = value.strip()
    return kept
