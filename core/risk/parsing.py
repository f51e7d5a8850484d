"""Parses bash with tree-sitter. Where that grammar trips over ordinary bash, it is shown a stand-in of equal length."""

import itertools
import re
import time
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from core.risk.heredocs import Heredoc, possible_heredocs

_BASH = Language(tree_sitter_bash.language())
_PARSE_CPU_SECONDS = 0.5
_CHUNK_BYTES = 256
_MAX_PIPES = 2000  # After an error in a pipeline, the parser's memory grows with the square of the pipeline's length.
_MAX_CLOSING_BRACKETS_TRIED = 20

# The group of each pattern is replaced. No stand-in changes where a quote or a comment ends.
_STAND_INS = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (rb"([\x80-\xff])", b"x"),  # The grammar's scanner can crash the process on bytes outside ASCII.
        (rb" (-) +\d*[<>]", b"x"),  # cat - 2>/dev/null
        (rb"(?<![\\<])(<<<)", b"<"),  # cat >file <<<text
        (rb"(?<![\\<])(<>)", b">>"),  # exec 3<>file
        (rb"(?<!\$)(\$)\s", b"x"),  # "5$ each"
        (rb"\$\{\w+:(\$)\w", b"x"),  # ${text:$start:1}
        (rb"\(10(#)\$", b"+"),  # $((10#$month))
        (rb"(?<![^\s;&|(])(\[) [^]\n]{0,200}\\[(<>]", b"x"),  # [ a \> b ]
        (rb"(?:^|[\n;&|(])[ \t]*(time|!) +(?=(?:\{|for|while|until|if|case)\s)", b" "),  # time { make; }
    )
]
_VARIABLE_INSIDE_A_WORD = re.compile(rb"""(?<=[^\s"=$])\$\w""")


@dataclass(frozen=True)
class Parsed:
    root: Node  # The nodes have the real text.
    data: bytes
    seen: bytes  # The grammar was shown this.
    heredocs: dict[int, Heredoc]  # The key is the offset of the `<<`.


def parse(data: bytes) -> Parsed | None:
    """Returns None if the text has an error or costs too much to parse."""
    if data.count(b"|") > _MAX_PIPES:
        return None
    deadline = time.thread_time() + _PARSE_CPU_SECONDS
    with_stand_ins = _with_stand_ins(data)
    false_operators: set[int] = set()
    while True:
        buffer = with_stand_ins.copy()
        heredocs = possible_heredocs(data, false_operators)
        for heredoc in heredocs:
            heredoc.hide_in(buffer)
        root = _parse_by(deadline, buffer)
        if not root:
            return None
        if false_heredoc := next((heredoc for heredoc in heredocs if not heredoc.is_borne_out_by(root)), None):
            false_operators.add(false_heredoc.operator.start)
        elif offsets := _split_variables(root, buffer):
            for offset in offsets:
                with_stand_ins[offset] = ord("x")
        else:
            break
    if root.has_error:
        return None
    if len(data) > _CHUNK_BYTES:
        root = Parser(_BASH).parse(buffer).root_node
    seen = bytes(buffer)
    memoryview(buffer)[:] = data  # The nodes read their text from this buffer, so it gets the real bytes back.
    return Parsed(root, data, seen, {heredoc.operator.start: heredoc for heredoc in heredocs})


def substitution_at(text: str, start: int) -> str | None:
    """Returns the shortest `$(…)` at `start` that parses."""
    closing_brackets = re.compile(r"\)").finditer(text, start)
    for bracket in itertools.islice(closing_brackets, _MAX_CLOSING_BRACKETS_TRIED):
        substitution = text[start : bracket.end()]
        if parse(f": {substitution}".encode()):
            return substitution
    return None


def _with_stand_ins(data: bytes) -> bytearray:
    buffer = bytearray(data)
    for pattern, stand_in in _STAND_INS:
        for found in pattern.finditer(data):
            buffer[found.start(1) : found.end(1)] = stand_in.ljust(len(found[1]))
    return buffer


def _parse_by(deadline: float, buffer: bytearray) -> Node | None:
    """Cuts a long input off when time is up, because recovering from errors can take the parser minutes."""

    def read_chunk(offset: int, _point: object) -> bytes:
        return bytes(buffer[offset : offset + _CHUNK_BYTES]) if time.thread_time() < deadline else b""

    parser = Parser(_BASH)
    tree = parser.parse(read_chunk) if len(buffer) > _CHUNK_BYTES else parser.parse(buffer)
    return tree.root_node if time.thread_time() < deadline else None


def _split_variables(root: Node, buffer: bytearray) -> list[int]:
    """Returns the offset of each `$` at which the grammar has ended a word, as it does at the second in `$a/$b/c`."""
    offsets = []
    for found in _VARIABLE_INSIDE_A_WORD.finditer(buffer):
        dollar = root.descendant_for_byte_range(found.start(), found.start() + 1)
        if dollar and dollar.type == "$" and dollar.parent and dollar.parent.type == "concatenation":
            offsets.append(found.start())
    return offsets
