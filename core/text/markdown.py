"""Parses the model's Markdown, so that each platform can write it in its own way."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from core.text.tables import Column, lay_out_table
from core.text.wording import fenced

URL = re.compile(r"(https?://[^\s<>|`]*[^\s<>|`.,;:!?)\]'\"])")
MAX_LENGTH = 50_000
_MAX_NESTING = 40
_MAX_OPEN_BRACKETS = 16  # Each one reads the rest of its paragraph again.


class _TooCostlyError(Exception):
    pass


def _allowance(markdown: str) -> int:
    """Ordinary Markdown takes fewer steps and tokens than this, and has fewer characters in its addresses."""
    return 2 * len(markdown) + 1000


def _limit_blocks(state: StateBlock, _start: int, _end: int, _silent: bool) -> bool:
    """This rule matches nothing. It is tried wherever a block may begin or end."""
    state.env["steps"] = state.env.get("steps", 0) + 1
    if max(state.env["steps"], len(state.tokens)) > _allowance(state.src):
        raise _TooCostlyError
    return False


def _limit_brackets(state: StateInline, _silent: bool) -> bool:
    if state.level > _MAX_OPEN_BRACKETS:
        raise _TooCostlyError
    return False


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        """A `file:` link names a file in the sandbox. No platform is given it as a link."""
        return url.startswith("file:") or super().validateLink(url)


_PARSER = _Parser("commonmark", {"html": False, "linkify": True, "maxNesting": _MAX_NESTING})
_PARSER.enable(["table", "strikethrough", "linkify"])  # linkify keeps `__` in a bare URL from being bold.
_PARSER.block.ruler.before("table", "limit", _limit_blocks, {"alt": ["paragraph", "reference", "blockquote", "list"]})
_PARSER.inline.ruler.before("text", "limit", _limit_brackets)
_PARSER.parse("a")  # The parser sets itself up at its first use, which two threads must not do at once.


def parse(markdown: str) -> list[SyntaxTreeNode]:
    """Returns the blocks, or none if the text is too long, too deeply nested or too costly, and must stay plain."""
    if len(markdown) > MAX_LENGTH:
        return []
    try:
        tokens = _PARSER.parse(markdown)
    except _TooCostlyError:
        return []
    every_token = list(_flatten(tokens))
    if any(token.level >= _MAX_NESTING - 1 for token in every_token):
        return []
    if sum(len(address(token)) for token in every_token) > _allowance(markdown):
        return []
    return SyntaxTreeNode(tokens).children


def _flatten(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _flatten(token.children or [])


def address(link: SyntaxTreeNode | Token) -> str:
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


def table_text(table: SyntaxTreeNode, max_width: int = 72) -> str:
    rows = [row.children for group in table.children for row in group.children]
    columns = []
    for heading, *cells in zip(*rows, strict=True):
        alignment = str(heading.attrs.get("style", "left")).removeprefix("text-align:")
        columns.append(Column(words(heading), [words(cell) for cell in cells], alignment))
    return lay_out_table(columns, max_width)


def tables_as_code(markdown: str) -> str:
    """Call this before splitting the text, because padding makes a table longer and half a table does not parse."""
    lines = re.split(r"\r\n?|\n", markdown)
    for node in reversed(parse(markdown)):
        if node.type == "table" and node.map:
            start, end = node.map
            lines[start:end] = [fenced(table_text(node))]
    return "\n".join(lines)
