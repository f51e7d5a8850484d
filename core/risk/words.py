"""Reads shell words as a program would receive them, as far as that can be known beforehand."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tree_sitter import Node

_GLOB = re.compile(r"[*?]|\[.*\]|\{.*(?:,|\.\.).*\}", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|u[0-9a-fA-F]{1,4}|.)", re.DOTALL)
_C_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_UNQUOTED_TYPES = ("word", "number", "variable_name", "extglob_pattern", "brace_expression", "test_operator", "regex")
_MAX_VALUE_LENGTH = 1000


@dataclass(frozen=True)
class Word:
    text: str  # Quotes are removed. A part that can't be known is left as it was written.
    varies: bool = False  # The word holds a variable or a substitution.
    computed: bool = False  # The word holds a command's output.
    wild: bool = False  # The word is a glob or has braces, so it may become several words.

    @property
    def is_certain(self) -> bool:
        return not (self.varies or self.wild)

    def with_text(self, text: str) -> "Word":
        return Word(text, self.varies, self.computed, self.wild)


UNKNOWN = Word("$…", varies=True, computed=True, wild=True)


def join(words: Iterable[Word], separator: str = "") -> Word:
    words = list(words)
    return Word(
        separator.join(word.text for word in words),
        varies=any(word.varies for word in words),
        computed=any(word.computed for word in words),
        wild=any(word.wild for word in words),
    )


def source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def read_word(nodes: list[Node], variables: Mapping[str, Word]) -> Word:
    """Reads nodes that stand side by side, with no space between them, as one word."""
    pieces = [piece for node in nodes for piece in _flatten(node)]
    word = join(_read_piece(piece, variables) for piece in pieces)
    unquoted = "".join(re.sub(r"\\.", "", source(piece)) for piece in pieces if piece.type in _UNQUOTED_TYPES)
    return Word(word.text, word.varies, word.computed, wild=bool(_GLOB.search(unquoted[:_MAX_VALUE_LENGTH])))


def _flatten(node: Node) -> list[Node]:
    if node.type in ("concatenation", "command_name", "translated_string"):
        return [piece for child in node.children for piece in _flatten(child)]
    return [node]


def _read_piece(node: Node, variables: Mapping[str, Word]) -> Word:
    text = source(node)
    match node.type:
        case "raw_string":
            return Word(text[1:-1])
        case "ansi_c_string":
            return unescape(text[2:-1])
        case "string":
            return _read_double_quoted(node, variables)
        case "simple_expansion" | "expansion":
            return _read_variable(text, variables)
        case "command_substitution" | "process_substitution":
            return Word(text, varies=True, computed=True)
        case kind if kind in _UNQUOTED_TYPES or not node.is_named:
            # The grammar leaves some expansions unmarked, such as $"…".
            return Word(re.sub(r"\\\n|\\(.)", r"\1", text), varies="$" in re.sub(r"\\.", "", text))
    return Word(text, varies=True)


def _read_double_quoted(node: Node, variables: Mapping[str, Word]) -> Word:
    data = node.text or b""
    pieces = []
    position = data.index(b'"') + 1
    for child in node.named_children:
        if child.type != "string_content":
            pieces.append(_read_quoted_text(data[position : child.start_byte - node.start_byte]))
            pieces.append(_read_piece(child, variables))
            position = child.end_byte - node.start_byte
    return join([*pieces, _read_quoted_text(data[position:-1])])


def _read_quoted_text(data: bytes) -> Word:
    return Word(re.sub(r'\\\n|\\([$`"\\])', r"\1", data.decode(errors="replace")))


def _read_variable(text: str, variables: Mapping[str, Word]) -> Word:
    found = _VARIABLE.fullmatch(text.strip())
    name = (found[1] or found[2]) if found else ""
    if name in variables and len(variables[name].text) <= _MAX_VALUE_LENGTH:
        # The last assigned value is the likeliest, but the variable might still have another.
        return Word(variables[name].text, varies=True, computed=variables[name].computed)
    if name in ("HOME", "PWD"):
        leading_blanks = text.removesuffix(text.lstrip())
        return Word(leading_blanks + ("~" if name == "HOME" else "."))
    return Word(text, varies=True, computed="$(" in text or "`" in text)


def unescape(text: str) -> Word:
    """Decodes backslash escapes as $'…' and printf do. With an unknown escape or a NUL, the word counts as computed."""
    characters = [_decode_escape(escape) for escape in _C_ESCAPE.finditer(text)]
    is_uncertain = None in characters or "\0" in characters
    decoded = _C_ESCAPE.sub(lambda escape: _decode_escape(escape) or escape[0], text)
    return Word(decoded, varies=is_uncertain, computed=is_uncertain)


def _decode_escape(escape: re.Match[str]) -> str | None:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8) % 256)
    if code[0] in "xu" and len(code) > 1:
        return chr(int(code[1:], 16))
    return _C_LETTERS.get(code)
