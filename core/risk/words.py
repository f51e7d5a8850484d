"""Shell words as a program would receive them, as far as that can be known beforehand."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tree_sitter import Node

_GLOB = re.compile(r"[*?]|\[.*\]|\{.*(?:,|\.\.).*\}", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|u[0-9a-fA-F]{1,4}|.)", re.DOTALL)
_C_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_PLAIN = ("word", "number", "variable_name", "extglob_pattern", "brace_expression", "test_operator", "regex")
_LONGEST_VALUE = 1000


@dataclass(frozen=True)
class Word:
    text: str  # Without its quotes. What can't be known is left as it was written.
    varies: bool = False  # It holds a variable or a substitution.
    computed: bool = False  # It holds a command's output.
    wild: bool = False  # It may become several words.

    @property
    def is_certain(self) -> bool:
        return not (self.varies or self.wild)

    def replacing(self, text: str) -> "Word":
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
    """The nodes stand side by side, with no space between."""
    pieces = [piece for node in nodes for piece in _pieces(node)]
    word = join(_piece(piece, variables) for piece in pieces)
    unquoted = "".join(re.sub(r"\\.", "", source(piece)) for piece in pieces if piece.type in _PLAIN)
    return Word(word.text, word.varies, word.computed, wild=bool(_GLOB.search(unquoted[:_LONGEST_VALUE])))


def _pieces(node: Node) -> list[Node]:
    if node.type in ("concatenation", "command_name", "translated_string"):
        return [piece for child in node.children for piece in _pieces(child)]
    return [node]


def _piece(node: Node, variables: Mapping[str, Word]) -> Word:
    text = source(node)
    match node.type:
        case "raw_string":
            return Word(text[1:-1])
        case "ansi_c_string":
            return unescape(text[2:-1])
        case "string":
            return _quoted(node, variables)
        case "simple_expansion" | "expansion":
            return _variable(text, variables)
        case "command_substitution" | "process_substitution":
            return Word(text, varies=True, computed=True)
        case kind if kind in _PLAIN or not node.is_named:
            # The grammar leaves some expansions unmarked, such as $"…".
            return Word(re.sub(r"\\\n|\\(.)", r"\1", text), varies="$" in re.sub(r"\\.", "", text))
    return Word(text, varies=True)


def _quoted(node: Node, variables: Mapping[str, Word]) -> Word:
    data, pieces = node.text or b"", []
    position = data.index(b'"') + 1
    for child in node.named_children:
        if child.type != "string_content":
            pieces += [_in_quotes(data[position : child.start_byte - node.start_byte]), _piece(child, variables)]
            position = child.end_byte - node.start_byte
    return join([*pieces, _in_quotes(data[position:-1])])


def _in_quotes(data: bytes) -> Word:
    return Word(re.sub(r'\\\n|\\([$`"\\])', r"\1", data.decode(errors="replace")))


def _variable(text: str, variables: Mapping[str, Word]) -> Word:
    found = _VARIABLE.fullmatch(text.strip())
    name = found[1] or found[2] if found else ""
    if name in variables and len(variables[name].text) <= _LONGEST_VALUE:
        # Its likeliest value shows what it points at. It might still have another.
        return Word(variables[name].text, varies=True, computed=variables[name].computed)
    if name in ("HOME", "PWD"):
        return Word(text[: len(text) - len(text.lstrip())] + ("~" if name == "HOME" else "."))
    return Word(text, varies=True, computed="$(" in text or "`" in text)


def unescape(text: str) -> Word:
    """Backslash escapes, as in $'…' and printf."""
    understood = True

    def character(found: re.Match[str]) -> str:
        nonlocal understood
        code = found[1]
        if code[0] in "01234567" or (code[0] in "xu" and code[1:]):
            number = int(code[1:], 16) if code[0] in "xu" else int(code, 8) % 256
            understood &= number != 0
            return chr(number)
        understood &= code in _C_LETTERS
        return _C_LETTERS.get(code, found[0])

    plain = _C_ESCAPE.sub(character, text)
    return Word(plain, varies=not understood, computed=not understood)
