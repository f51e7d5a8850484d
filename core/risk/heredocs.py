"""Finds heredocs as bash does. The grammar misreads too many of them, so it is shown each as a plain `< file`."""

import itertools
import re
import shlex
from collections.abc import Container, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from core.risk.words import Word

_OPERATOR = re.compile(
    rb"""(?<!<)<<(?P<strips_tabs>-?+)[ \t]*
    (?P<word>(?:'[^'\n]*'|"[^"\n\\$`]*"|\\[^\n]|[^\s'"\\$`;&|<>()\#])++)(?=[\s;&|)]|[<>][^(])""",
    re.VERBOSE,
)
_REST_OF_LINE = re.compile(rb"(?:[^\\\n#]|\\.)*+(?:#[^\n]*(?<!\\))?\n", re.DOTALL)
_ESCAPED_CHARACTER = re.compile(r"\\.", re.DOTALL)
_MAX_OPERATORS_TRIED = 200
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
# A newline that stands directly in one of these ends a line of commands.
_STATEMENTS = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "do_group", "if_statement", "elif_clause"),
    *("else_clause", "while_statement", "case_statement", "case_item", "function_definition", "\n"),
}


@dataclass(frozen=True)
class Heredoc:
    operator: range  # These bytes are the `<<` with its delimiter.
    newline: int  # This byte ends the operator's line.
    lines: range  # These bytes are the text with its closing line.
    delimiter: str
    text: str
    is_quoted: bool  # The delimiter has quotes, so the shell expands nothing in the text.

    def as_word(self) -> Word:
        if self.is_quoted:
            return Word(self.text)
        active_text = _ESCAPED_CHARACTER.sub("", self.text)
        computed = "$(" in active_text or "`" in active_text
        unescaped = re.sub(r"\\([$`\\])", r"\1", self.text)
        return Word(unescaped, varies=computed or "$" in active_text, computed=computed)

    def hide_in(self, buffer: bytearray) -> None:
        buffer[self.operator.start : self.operator.stop] = b"<".ljust(len(self.operator), b"x")
        buffer[self.lines.start : self.lines.stop] = b" " * len(self.lines)

    def is_borne_out_by(self, root: Node) -> bool:
        """A `<<` may also be quoted text or a shift, and its line may go on inside quotes or a substitution."""
        operator = _nodes_down_to(root, self.operator.start)
        if [node.type for node in operator[-2:]] != ["file_redirect", "<"]:
            return False
        newline = _nodes_down_to(root, self.newline)
        substitutions = [node for node in operator if node.type in _SUBSTITUTIONS]
        if substitutions:
            # There, a line such as `END)` closes a heredoc too.
            may_end_early = re.search(rf"(?m)^{re.escape(self.delimiter)}.*\)", self.text)
            if may_end_early or substitutions[-1] not in newline:
                return False
            newline = newline[newline.index(substitutions[-1]) + 1 :]
        if any(node.type in _SUBSTITUTIONS for node in newline):
            return False
        return not newline or _holds_commands(newline[-1])


def possible_heredocs(data: bytes, ruled_out: Container[int]) -> list[Heredoc]:
    """Goes by the text alone. `ruled_out` holds the offsets of operators that have turned out to be none."""
    found: list[Heredoc] = []
    for operator in itertools.islice(_operators(data, found), _MAX_OPERATORS_TRIED):
        rest_of_line = _REST_OF_LINE.match(data, operator.end())
        if not rest_of_line or operator.start() in ruled_out:
            continue
        newline = rest_of_line.end() - 1
        shares_its_line = found and found[-1].newline == newline
        start = found[-1].lines.stop + 1 if shares_its_line else newline + 1
        if heredoc := _read(data, operator, newline, start):
            found.append(heredoc)
    return found


def _operators(data: bytes, found: list[Heredoc]) -> Iterator[re.Match[bytes]]:
    """Skips the text of the heredocs that the caller has found so far."""
    position = 0
    while operator := _OPERATOR.search(data, position):
        if found and found[-1].newline < operator.start() < found[-1].lines.stop:
            position = found[-1].lines.stop
        else:
            position = operator.end()
            yield operator


def _read(data: bytes, operator: re.Match[bytes], newline: int, start: int) -> Heredoc | None:
    word = operator["word"].decode()
    [delimiter] = shlex.split(word)
    indent = rb"\t*" if operator["strips_tabs"] else b""
    closing_line = re.compile(rb"\n%b%b(?![^\n])" % (indent, re.escape(delimiter.encode()))).search(data, start - 1)
    if not closing_line:
        return None
    text = data[start : closing_line.end()].decode()
    is_quoted = delimiter != word
    if not is_quoted:  # Bash joins continued lines before it looks for the delimiter.
        text = re.sub(r"\\\n|(\\.)", r"\1", text)
    lines = [line.lstrip("\t") if indent else line for line in text.split("\n")]
    if lines.pop() != delimiter or delimiter in lines:
        return None
    text = "".join(f"{line}\n" for line in lines)
    return Heredoc(range(*operator.span()), newline, range(start, closing_line.end()), delimiter, text, is_quoted)


def _nodes_down_to(root: Node, offset: int) -> list[Node]:
    """Returns the nodes that hold this byte, from the root inwards."""
    innermost = root.descendant_for_byte_range(offset, offset + 1) or root
    nodes = [root]
    while nodes[-1] != innermost and (child := nodes[-1].child_with_descendant(innermost)):
        nodes.append(child)
    return nodes


def _holds_commands(node: Node) -> bool:
    is_arithmetic = node.type == "compound_statement" and node.children[0].type == "(("
    return node.type in _STATEMENTS and not is_arithmetic
