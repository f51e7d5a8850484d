"""Finds the spots where tree-sitter's grammar reads text differently from bash.

The grammar reports no error at those spots, so a command could hide in one.
"""

import itertools
import re

from tree_sitter import Node

from core.risk.words import source

_BLANKS = re.compile(rb"(?:[ \t]|\\\n)*")
_ESCAPED_CHARACTER = re.compile(r"\\.", re.DOTALL)
_LITERAL_TYPES = ("raw_string", "ansi_c_string")
_KEYWORDS = ("{", "}", "if", "then", "else", "fi", "for", "while", "until", "do", "done", "case", "esac", "coproc")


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


def is_arithmetic(assignment: Node) -> bool:
    """Tells whether the assignment is in the head of `for ((…))`, where it may have blanks."""
    parent = assignment.parent
    return parent is not None and parent.type in ("c_style_for_statement", "parenthesized_expression")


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
