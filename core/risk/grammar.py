"""Parses bash with tree-sitter, and finds the spots where that grammar reads text differently from bash.

The grammar reports no error at those spots, so a command could hide in one.
"""

import itertools
import re
import time
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from core.risk.words import Word, source

_BASH = Language(tree_sitter_bash.language())
_PARSE_CPU_SECONDS = 0.5
_CHUNK_BYTES = 256
_MAX_PIPES = 2000  # After an error in a pipeline, the parser's memory grows with the square of the pipeline's length.
_MAX_CLOSING_BRACKETS_TRIED = 20

# The grammar's scanner can crash the process on bytes outside ASCII, and it misreads the dash in `python3 - <<END`.
_TRIPS_THE_GRAMMAR = re.compile(rb"[\x80-\xff]|(?<= )-(?= +<<)")
_BLANKS = re.compile(rb"(?:[ \t]|\\\n)*")
_ESCAPED_CHARACTER = re.compile(r"\\.", re.DOTALL)
_LITERAL_TYPES = ("raw_string", "ansi_c_string", "heredoc_start", "heredoc_end")
_KEYWORDS = ("{", "}", "if", "then", "else", "fi", "for", "while", "until", "do", "done", "case", "esac", "coproc")


@dataclass(frozen=True)
class Heredoc:
    text: str
    is_quoted: bool  # The delimiter has quotes, so the shell expands nothing in the text.

    def as_word(self) -> Word:
        if self.is_quoted:
            return Word(self.text)
        active_text = _ESCAPED_CHARACTER.sub("", self.text)
        computed = "$(" in active_text or "`" in active_text
        unescaped = re.sub(r"\\\n|\\([$`\\])", r"\1", self.text)
        return Word(unescaped, varies=computed or "$" in active_text, computed=computed)


def parse(data: bytes) -> Node | None:
    """Returns the root of the syntax tree, or None if the text has an error or costs too much to parse."""
    if data.count(b"|") > _MAX_PIPES:
        return None
    buffer = bytearray(_TRIPS_THE_GRAMMAR.sub(b"x", data))
    if len(data) > _CHUNK_BYTES and not _parses_in_time(bytes(buffer)):
        return None
    root = Parser(_BASH).parse(buffer).root_node
    if root.has_error:
        return None
    memoryview(buffer)[:] = data  # The nodes read their text from this buffer, so it gets the real bytes back.
    return root


def _parses_in_time(data: bytes) -> bool:
    """Cuts the input off when time is up, because recovering from errors can take the parser minutes."""
    deadline = time.thread_time() + _PARSE_CPU_SECONDS

    def read_chunk(offset: int, _point: object) -> bytes:
        return data[offset : offset + _CHUNK_BYTES] if time.thread_time() < deadline else b""

    tree = Parser(_BASH).parse(read_chunk)
    return not tree.root_node.has_error and time.thread_time() < deadline


def substitution_at(text: str, start: int) -> str | None:
    """Returns the shortest `$(…)` at `start` that parses."""
    closing_brackets = re.compile(r"\)").finditer(text, start)
    for bracket in itertools.islice(closing_brackets, _MAX_CLOSING_BRACKETS_TRIED):
        substitution = text[start : bracket.end()]
        if parse(f": {substitution}".encode()):
            return substitution
    return None


def read_heredoc(redirect: Node, data: bytes) -> Heredoc | None:
    """Returns None if bash would end the heredoc at another line than the grammar does."""
    start = _child_of_type(redirect, "heredoc_start")
    body = _child_of_type(redirect, "heredoc_body")
    end = _child_of_type(redirect, "heredoc_end")
    if not (start and body and end):
        return None
    body_offset = data.rfind(b"\n", 0, body.start_byte) + 1
    end_offset = data.rfind(b"\n", 0, end.start_byte) + 1
    text = data[body_offset:end_offset].decode()
    lines = text.split("\n")[:-1]
    end_line = data[end_offset:].partition(b"\n")[0].decode()
    if _child_of_type(redirect, "<<-"):
        lines = [line.lstrip("\t") for line in lines]
        end_line = end_line.lstrip("\t")
    delimiter = re.sub(r"""['"\\]""", "", source(start))
    if delimiter in lines or end_line != delimiter or body_offset <= start.start_byte:
        return None
    return Heredoc(text, is_quoted=delimiter != source(start))


def links_of(chain: Node) -> list[Node]:
    """Returns a chain's commands and operators. It loops, since a long chain nests deeper than Python's stack."""
    links: list[Node] = []
    while chain.type == "list" and chain.children[0].type == "list":
        links[:0] = chain.children[1:]
        chain = chain.children[0]
    return chain.children + links


def are_one_word(left: Node, right: Node, data: bytes) -> bool:
    """Tells whether nothing but continued lines lies between the nodes."""
    return not data[left.end_byte : right.start_byte].replace(b"\\\n", b"")


def is_unparsed_text(node: Node) -> bool:
    """Tells whether the node is a leaf in which bash may still find substitutions."""
    return not node.child_count and node.is_named and node.type not in _LITERAL_TYPES


def has_false_blanks(data: bytes) -> bool:
    """Looks outside single quotes for control characters that are blank to the grammar and not to bash."""
    unquoted = re.sub(rb"'[^'\n]*'", b"", data)
    return bool(re.search(rb"[\0\r\v\f]", unquoted))


def has_text_between(nodes: list[Node], data: bytes) -> bool:
    """Tells whether the grammar skipped anything but blanks between these neighbouring nodes."""
    pairs = itertools.pairwise(nodes)
    return not all(_BLANKS.fullmatch(data, before.end_byte, after.start_byte) for before, after in pairs)


def is_false_comment(comment: Node, data: bytes) -> bool:
    """Bash starts a comment only at the start of a word, and an escaped blank does not end a word."""
    start = comment.start_byte
    follows_escaped_blank = data.endswith((b"\\ ", b"\\\t", b"\\\n"), 0, start)
    return follows_escaped_blank or not re.fullmatch(rb"[\s;&|()]?", data[max(start - 1, 0) : start])


def is_false_variable(expansion: Node) -> bool:
    """Bash takes a `$` before a blank for plain text."""
    return bool(re.search(r"\$\s", source(expansion)))


def is_false_assignment(assignment: Node, data: bytes) -> bool:
    """To bash, an assignment is exactly one word."""
    has_gap = any(left.end_byte != right.start_byte for left, right in itertools.pairwise(assignment.children))
    next_byte = data[assignment.end_byte : assignment.end_byte + 1]
    return has_gap or not re.fullmatch(rb"[\s;&|()<>`]?", next_byte)


def is_false_program_name(node: Node) -> bool:
    """Bash takes a keyword at the start of a command for the start or end of a compound command."""
    return source(node) in _KEYWORDS


def hides_an_operator(leaf: Node) -> bool:
    """Tells whether a leaf holds a separator or a process substitution that bash would obey."""
    text = _ESCAPED_CHARACTER.sub("", source(leaf))
    if leaf.type == "word" and re.search(r"[\s;&|]", text) and not _is_in_braces(leaf):
        return True
    return leaf.type != "string_content" and bool(re.search(r"[<>]\(", text))


def _is_in_braces(node: Node) -> bool:
    parent = node.parent
    if parent and parent.type == "concatenation":
        parent = parent.parent
    return parent is not None and parent.type == "expansion"


def _child_of_type(node: Node, kind: str) -> Node | None:
    return next((child for child in node.children if child.type == kind), None)
