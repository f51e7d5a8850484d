"""Text and Markdown as Discord's own dialect, which has no tables, and only one way to fence code."""

import re
from collections.abc import Iterator

from markdown_it.tree import SyntaxTreeNode

from core.text.cutting import clip_escaped
from core.text.markdown import URL, address, parse, table_text, words

FENCE = "```"
# A lone underscore inside a word is no emphasis, and names are full of them.
_SPECIAL = re.compile(r"[\\*~|`<\[]|(?<![^\W_])_|_(?![^\W_])")
_LINE_START = re.compile(r"^( *)(?=[#>+-])|^( *\d+)(?=\. )", re.MULTILINE)
_MARKS = {"strong": "**", "em": "*", "s": "~~"}


def escape(text: str) -> str:
    """Text that shows as it is."""
    pieces = (piece if index % 2 else _SPECIAL.sub(r"\\\g<0>", piece) for index, piece in enumerate(URL.split(text)))
    return _LINE_START.sub(r"\g<0>\\", "".join(pieces))


def escape_within(text: str, limit: int) -> str:
    return clip_escaped(text, escape, limit)


def code_block(code: str, language: str = "") -> str:
    """Three backticks would end it wherever they stood, so a zero-width space parts them."""
    parted = re.sub(r"`{3,}", lambda run: "\u200b".join(run[0]), code)
    return f"{FENCE}{language}\n{parted or ' '}\n{FENCE}"


def from_markdown(markdown: str) -> str:
    return "\n\n".join(text for node in parse(markdown) for text in _block(node, 0)) or escape(markdown)


def altered_code(markdown: str, longest_line: int) -> list[str]:
    """The code blocks that can't be shown exactly."""
    blocks = [node.content for top in parse(markdown) for node in top.walk() if _is_code(node)]
    return [code for code in blocks if FENCE in code or max(map(len, code.split("\n"))) > longest_line]


def _is_code(node: SyntaxTreeNode) -> bool:
    return node.type in ("fence", "code_block")


def _block(node: SyntaxTreeNode, depth: int) -> Iterator[str]:
    match node.type:
        case _ if _is_code(node):
            language = node.info.strip() if re.fullmatch(r"[\w+-]{1,16}", node.info.strip(), re.ASCII) else ""
            yield code_block(node.content.removesuffix("\n"), language)
        case "table":
            yield code_block(table_text(node))
        case "heading":
            yield f"### {_inline(node)}"
        case "bullet_list" | "ordered_list":
            yield "\n".join(_list(node, depth))
        case "blockquote":
            for text in (text for child in node.children for text in _block(child, depth)):
                yield text if FENCE in text else re.sub(r"^(?:> )?", "> ", text, flags=re.MULTILINE)
        case "hr":
            yield "———"
        case _:
            yield _inline(node)


def _list(node: SyntaxTreeNode, depth: int) -> Iterator[str]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = "   " * min(depth, 6) + (f"{number}. " if node.type == "ordered_list" else "- ")
        starts_with_words = bool(item.children) and item.children[0].type == "paragraph"
        yield marker + (_inline(item.children[0]) if starts_with_words else "")
        # Code stays at the margin: Discord would take an indent for a part of it.
        yield from (text for child in item.children[starts_with_words:] for text in _block(child, depth + 1))


def _inline(node: SyntaxTreeNode) -> str:
    match node.type:
        case "text":
            return escape(node.content)
        case "code_inline":
            if "``" in node.content:
                return escape(node.content)
            return f"`` {node.content} ``" if "`" in node.content else f"`{node.content}`"
        case "softbreak" | "hardbreak":
            return "\n"
        case "link" | "image":
            return escape(words(node) or address(node))
    mark = _MARKS.get(node.type, "")
    return mark + "".join(map(_inline, node.children)) + mark
