"""Parsing the model's Markdown, for each platform to write in its own way."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from wcwidth import wcswidth

from core.text.wording import fenced

_DEEPEST_NESTING = 40
_PARSER = MarkdownIt("commonmark", {"html": False, "linkify": True, "maxNesting": _DEEPEST_NESTING})
_PARSER.enable(["table", "strikethrough", "linkify"])  # The last keeps the `__` in a bare address from being bold.
URL = re.compile(r"(https?://[^\s<>|`]*[^\s<>|`.,;:!?)\]'\"])")


def parse(markdown: str) -> list[SyntaxTreeNode]:
    """Its blocks. Empty if it is nested so deeply that the parser would drop some of it."""
    tokens = _PARSER.parse(markdown)
    return [] if any(token.level >= _DEEPEST_NESTING - 1 for token in tokens) else SyntaxTreeNode(tokens).children


def address(link: SyntaxTreeNode) -> str:
    return str(link.attrs.get("href") or link.attrs.get("src") or "")


def words(node: SyntaxTreeNode) -> str:
    """With no formatting. A link's address is always shown, so that its label can't disguise it."""
    if node.type in ("text", "code_inline"):
        return node.content
    label = "".join(map(words, node.children)) if node.type != "softbreak" else " "
    if node.type in ("link", "image") and node.markup not in ("linkify", "autolink") and label != address(node):
        return f"{label} ({address(node)})" if label else address(node)
    return label


def table_text(table: SyntaxTreeNode) -> str:
    """Neither platform draws tables, so they are lined up for a fixed-width font."""
    rows = [[words(cell) for cell in row.children] for group in table.children for row in group.children]
    widths = [min(max(map(wcswidth, column)), 60) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    padded = ((cell + " " * (width - wcswidth(cell)) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)


def tables_as_code(markdown: str) -> str:
    """Done before splitting, since it makes them longer, and half a table is no table."""
    lines = re.split(r"\r\n?|\n", markdown)
    for node in reversed(parse(markdown)):
        if node.type == "table" and node.map:
            lines[node.map[0] : node.map[1]] = [fenced(table_text(node))]
    return "\n".join(lines)
