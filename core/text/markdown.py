"""Parses the model's Markdown, so that each platform can write it in its own way."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from wcwidth import wcswidth

from core.text.wording import fenced

_MAX_NESTING = 40
_MAX_COLUMN_WIDTH = 60
_PARSER = MarkdownIt("commonmark", {"html": False, "linkify": True, "maxNesting": _MAX_NESTING})
_PARSER.enable(["table", "strikethrough", "linkify"])  # linkify keeps `__` in a bare URL from being bold.
URL = re.compile(r"(https?://[^\s<>|`]*[^\s<>|`.,;:!?)\]'\"])")


def parse(markdown: str) -> list[SyntaxTreeNode]:
    """Returns the blocks, or none if the text is nested so deeply that the parser would drop part of it."""
    tokens = _PARSER.parse(markdown)
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        return []
    return SyntaxTreeNode(tokens).children


def address(link: SyntaxTreeNode) -> str:
    return str(link.attrs.get("href") or link.attrs.get("src") or "")


def words(node: SyntaxTreeNode) -> str:
    """Returns the text without formatting. A link's address is always shown, so that its label can't disguise it."""
    if node.type in ("text", "code_inline"):
        return node.content
    if node.type == "softbreak":
        return " "
    label = "".join(map(words, node.children))
    if node.type in ("link", "image") and node.markup not in ("linkify", "autolink") and label != address(node):
        return f"{label} ({address(node)})" if label else address(node)
    return label


def table_text(table: SyntaxTreeNode) -> str:
    """Lines the table up for a fixed-width font, because neither platform draws tables."""
    rows = [[words(cell) for cell in row.children] for group in table.children for row in group.children]
    widths = [min(max(map(wcswidth, column)), _MAX_COLUMN_WIDTH) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = []
    for row in rows:
        cells = [cell + " " * (width - wcswidth(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def tables_as_code(markdown: str) -> str:
    """Call this before splitting the text, because padding makes a table longer and half a table does not parse."""
    lines = re.split(r"\r\n?|\n", markdown)
    for node in reversed(parse(markdown)):
        if node.type == "table" and node.map:
            start, end = node.map
            lines[start:end] = [fenced(table_text(node))]
    return "\n".join(lines)
