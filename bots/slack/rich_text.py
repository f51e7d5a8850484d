"""Converts Markdown to Slack's rich text. Rich text is literal, so nothing pings and code is never altered."""

from collections.abc import Iterator
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from core.text.markdown import URL, parse, table_text, words

Element = dict[str, Any]

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_MAX_INDENT = 6


def literal(text: str, *styles: str) -> Element:
    element: Element = {"type": "text", "text": text}
    return {**element, "style": dict.fromkeys(styles, True)} if styles else element


def section(*elements: Element) -> Element:
    return {"type": "rich_text_section", "elements": list(elements) or [literal(" ")]}


def preformatted(text: str) -> Element:
    return {"type": "rich_text_preformatted", "elements": [literal(text or " ")]}


def from_markdown(markdown: str) -> list[Element]:
    elements = [part for node in parse(markdown) for part in _convert_block(node, 0)]
    joined: list[Element] = []
    for element in elements:
        if joined and joined[-1]["type"] == element["type"] == "rich_text_section":
            joined[-1]["elements"] += [literal("\n\n"), *element["elements"]]
        else:
            joined.append(element)
    return joined or [section(literal(markdown))]


def _convert_block(node: SyntaxTreeNode, depth: int) -> Iterator[Element]:
    match node.type:
        case "fence" | "code_block":
            yield preformatted(node.content.removesuffix("\n"))
        case "heading":
            yield section(*_convert_inline(node, ("bold",)))
        case "bullet_list" | "ordered_list":
            yield from _convert_list(node, depth)
        case "blockquote":
            for child in node.children:
                for part in _convert_block(child, depth):
                    yield {**part, "type": "rich_text_quote"} if part["type"] == "rich_text_section" else part
        case "table":
            yield preformatted(table_text(node))
        case "hr":
            yield section(literal("———"))
        case _:
            yield section(*_convert_inline(node, ()))


def _convert_list(node: SyntaxTreeNode, depth: int) -> Iterator[Element]:
    """Slack's lists can't hold code or other lists, so each item is its own list, with an offset for its number."""
    shape: Element = {"type": "rich_text_list", "style": "bullet", "indent": min(depth, _MAX_INDENT)}
    for index, item in enumerate(node.children):
        if node.type == "ordered_list":
            shape |= {"style": "ordered", "offset": max(int(node.attrs.get("start", 1)) + index - 1, 0)}
        parts = [part for child in item.children for part in _convert_block(child, depth + 1)]
        first = parts.pop(0) if parts and parts[0]["type"] == "rich_text_section" else section()
        yield {**shape, "elements": [first]}
        yield from parts


def _convert_inline(node: SyntaxTreeNode, styles: tuple[str, ...]) -> Iterator[Element]:
    match node.type:
        case "text" | "link" | "image":
            for index, text in enumerate(URL.split(words(node))):
                is_url = index % 2 == 1
                if text:
                    yield {"type": "link", "url": text} if is_url else literal(text, *styles)
        case "code_inline":
            yield literal(node.content, *styles, "code")
        case "softbreak" | "hardbreak":
            yield literal("\n")
        case _:
            inner = (*styles, _STYLES[node.type]) if node.type in _STYLES else styles
            for child in node.children:
                yield from _convert_inline(child, inner)
