"""Converts text and Markdown to Discord's dialect, which has no tables, and only one way to fence code."""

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
_MAX_INDENT = 6
_TABLE_WIDTH = 40  # A code block wraps its lines, and a phone shows about this many characters.


def escape(text: str) -> str:
    """Escapes text so that Discord shows it as it is. URLs are left alone."""
    pieces = []
    for index, piece in enumerate(URL.split(text)):
        is_url = index % 2 == 1
        pieces.append(piece if is_url else _SPECIAL.sub(r"\\\g<0>", piece))
    return _LINE_START.sub(r"\g<0>\\", "".join(pieces))


def escape_within(text: str, limit: int) -> str:
    return clip_escaped(text, escape, limit)


def code_block(code: str, language: str = "") -> str:
    """Three backticks anywhere would end the block, so zero-width spaces are put between them."""
    separated = re.sub(r"`{3,}", lambda run: "\u200b".join(run[0]), code)
    return f"{FENCE}{language}\n{separated or ' '}\n{FENCE}"


def from_markdown(markdown: str) -> str:
    return "\n\n".join(text for node in parse(markdown) for text in _convert_block(node, 0)) or escape(markdown)


def altered_code(markdown: str, max_line_length: int) -> list[str]:
    """Returns the code blocks that can't be shown exactly."""
    blocks = [node.content for top in parse(markdown) for node in top.walk() if _is_code(node)]
    return [code for code in blocks if FENCE in code or max(map(len, code.split("\n"))) > max_line_length]


def _is_code(node: SyntaxTreeNode) -> bool:
    return node.type in ("fence", "code_block")


def _convert_block(node: SyntaxTreeNode, depth: int) -> Iterator[str]:
    match node.type:
        case _ if _is_code(node):
            language = node.info.strip() if re.fullmatch(r"[\w+-]{1,16}", node.info.strip(), re.ASCII) else ""
            yield code_block(node.content.removesuffix("\n"), language)
        case "table":
            yield code_block(table_text(node, _TABLE_WIDTH))
        case "heading":
            yield f"### {_convert_inline(node)}"
        case "bullet_list" | "ordered_list":
            yield "\n".join(_convert_list(node, depth))
        case "blockquote":
            for child in node.children:
                for text in _convert_block(child, depth):
                    yield text if FENCE in text else re.sub(r"^(?:> )?", "> ", text, flags=re.MULTILINE)
        case "hr":
            yield "———"
        case _:
            yield _convert_inline(node)


def _convert_list(node: SyntaxTreeNode, depth: int) -> Iterator[str]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        indent = "   " * min(depth, _MAX_INDENT)
        marker = f"{number}. " if node.type == "ordered_list" else "- "
        children = list(item.children)
        first_line = _convert_inline(children.pop(0)) if children and children[0].type == "paragraph" else ""
        yield indent + marker + first_line
        # Code stays at the margin, since Discord would take an indent for a part of the code.
        for child in children:
            yield from _convert_block(child, depth + 1)


def _convert_inline(node: SyntaxTreeNode) -> str:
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
    return mark + "".join(map(_convert_inline, node.children)) + mark
