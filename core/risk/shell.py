"""Bash text as a flat list of the simple commands that it may run, in order.

The grammar is not bash's own, and at a few spots reads text differently with no error. Those spots are checked
for, and count as unreadable.
"""

import itertools
import re
import time
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from core.risk.words import Word, read_word, source

_BASH = Language(tree_sitter_bash.language())
_PARSE_SECONDS = 0.5  # Of processor time.
_CHUNK_BYTES = 256
_MOST_PIPES = 2000  # An error in a pipeline costs the parser memory by the square of its length.

_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_LITERAL = ("raw_string", "ansi_c_string", "heredoc_start", "heredoc_end")
_TRIPS_THE_GRAMMAR = re.compile(rb"[\x80-\xff]|(?<= )-(?= +<<)")  # The second, as in `python3 - <<END`.
_BLANKS = re.compile(rb"(?:[ \t]|\\\n)*")
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`|\\.", re.DOTALL)
_ESCAPED = re.compile(r"\\.", re.DOTALL)
_KEYWORDS = ("{", "}", "if", "then", "else", "fi", "for", "while", "until", "do", "done", "case", "esac", "coproc")


class UnreadableError(Exception):
    pass


@dataclass(frozen=True)
class Input:
    """What a command has on stdin. With no field set, it is unknown."""

    text: Word | None = None
    file: Word | None = None
    output_of: "Command | None" = None


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    assignments: list[tuple[str, Word]] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    replaces: list[Word] = field(default_factory=list)  # Those of them that it empties first.
    stdin: Input | None = None
    defines: str | None = None  # The function that it is part of.
    after_cd: "Command | None" = None  # The last `cd` that must have succeeded for it to run.
    loops: dict[str, list[Word]] = field(default_factory=dict)  # The variables of the loops that it is in.


def commands_in(text: str, stdin: Input | None = None) -> list[Command]:
    reader = _Reader()
    reader.read(text, stdin)
    return reader.commands


def _parse(data: bytes) -> Node:
    if data.count(b"|") > _MOST_PIPES:
        raise UnreadableError
    # The grammar's scanner can crash the process on characters outside ASCII, so it is shown none.
    shown = bytearray(_TRIPS_THE_GRAMMAR.sub(b"x", data))
    if len(data) > _CHUNK_BYTES:
        _try_in_time(bytes(shown))
    root = Parser(_BASH).parse(shown).root_node
    if root.has_error:
        raise UnreadableError
    memoryview(shown)[:] = data  # The nodes read their text from here.
    return root


def _try_in_time(data: bytes) -> None:
    """Ends the text early once time is up: recovering from errors can take the parser minutes."""
    deadline = time.thread_time() + _PARSE_SECONDS
    tree = Parser(_BASH).parse(lambda at, _: data[at : at + _CHUNK_BYTES] if time.thread_time() < deadline else b"")
    if tree.root_node.has_error or time.thread_time() >= deadline:
        raise UnreadableError


class _Reader:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self._variables: dict[str, Word] = {}
        self._function: str | None = None
        self._cd: Command | None = None
        self._loops: dict[str, list[Word]] = {}
        self._data = b""

    def read(self, text: str, stdin: Input | None) -> None:
        outer, self._data = self._data, text.encode(errors="replace")
        if re.search(rb"[\0\r\v\f]", re.sub(rb"'[^'\n]*'", b"", self._data)):  # Blank to the grammar, not to bash.
            raise UnreadableError
        self._visit(_parse(self._data), stdin, [])
        self._data = outer

    def _visit(self, node: Node, stdin: Input | None, redirects: list[Node]) -> Command | None:
        """Returns the command, if the node is just one. `redirects` stand after the node."""
        match node.type:
            case "command" | "declaration_command" | "unset_command":
                return self._command(node.children + redirects, stdin)
            case "variable_assignment":
                return self._command([node, *redirects], stdin)
            case "redirected_statement":
                body = node.child_by_field_name("body")
                own = [child for child in node.children if child != body]
                self._check_gaps(node.children)
                return self._visit(body, stdin, own + redirects) if body else self._command(own + redirects, stdin)
            case "pipeline" | "list" | "negated_command":
                return self._chain(node, stdin, redirects)
            case _ if redirects:
                group = self._command(redirects, stdin)
                self._visit(node, group.stdin, [])
            case "function_definition":
                outer, self._function = self._function, source(node.named_children[0])
                self._visit_children(node, Input())
                self._function = outer
            case "for_statement":
                values = [read_word([value], self._variables) for value in node.children_by_field_name("value")]
                self.commands.append(Command(reads=values))
                around, self._loops = self._loops, {**self._loops, source(node.named_children[0]): values}
                self._visit_children(node, stdin)
                self._loops = around
            case "process_substitution":
                self._visit_children(node, Input() if node.children[0].type == ">(" else stdin)
            case "command_substitution" if "`" in node.children[0].type:
                self._backticks(source(node), stdin, nothing_between=True)
            case kind if kind in _REDIRECTS:
                self._command([node], stdin)
            case "comment":
                if self._data.endswith((b"\\ ", b"\\\t", b"\\\n"), 0, node.start_byte) or not re.fullmatch(
                    rb"[\s;&|()]?", self._data[max(node.start_byte - 1, 0) : node.start_byte]
                ):
                    raise UnreadableError
            case "simple_expansion" if re.search(r"\$\s", source(node)):
                raise UnreadableError
            case _ if node.child_count:
                self._visit_children(node, stdin)
            case kind if node.is_named and kind not in _LITERAL:
                self._leaf(node, stdin)
        return None

    def _visit_children(self, node: Node, stdin: Input | None) -> None:
        for child in node.children:
            self._visit(child, stdin, [])

    def _chain(self, node: Node, stdin: Input | None, redirects: list[Node]) -> Command | None:
        links: list[Node] = []
        while node.children[0].type == node.type == "list":  # A long chain nests deeper than Python's stack.
            links[:0], node = node.children[1:], node.children[0]
        links[:0] = node.children
        last, feed, outer_cd, is_certain = None, stdin, self._cd, True
        for link in links:
            if link.type in ("|", "|&"):
                feed = stdin if link == links[0] else Input(output_of=last)  # After a heredoc, the pipe comes first.
            elif link.type == "||":
                self._cd, is_certain = outer_cd, False
            elif link.type == "&&" and last and is_certain and [word.text for word in last.words[:1]] == ["cd"]:
                self._cd = last
            elif link.type == "comment":
                self._visit(link, feed, [])
            elif link.is_named:
                last = self._visit(link, feed, redirects if link == links[-1] else [])
        self._cd = outer_cd
        return last if node.type == "pipeline" else None

    def _command(self, nodes: list[Node], stdin: Input | None) -> Command:
        command = Command(stdin=stdin, defines=self._function, after_cd=self._cd, loops=self._loops)
        words: list[list[Node]] = []
        following: list[Node] = []
        self._check_gaps(nodes)
        for node in nodes:
            self._take(node, command, words, following)
        command.words = [read_word(pieces, self._variables) for pieces in words]
        if any(source(pieces[0]) in _KEYWORDS for pieces in words[:1]):
            raise UnreadableError
        self.commands.append(command)
        for node in following:  # The rest of a heredoc's first line.
            self._visit(node, Input(output_of=command) if node.type == "pipeline" else stdin, [])
        return command

    def _take(self, node: Node, command: Command, words: list[list[Node]], following: list[Node]) -> None:
        if node.type == "variable_assignment":
            has_gap = any(left.end_byte != right.start_byte for left, right in itertools.pairwise(node.children))
            if has_gap or not re.fullmatch(rb"[\s;&|()<>`]?", self._data[node.end_byte : node.end_byte + 1]):
                raise UnreadableError
            self._visit_children(node, command.stdin)
            value = node.child_by_field_name("value")
            name = source(node.children[0])
            self._variables[name] = read_word([value] if value else [], self._variables)
            command.assignments.append((name, self._variables[name]))
        elif node.type in _REDIRECTS:
            self._redirect(node, command, words, following)
        elif node.type == "subshell":
            following.append(node)
        else:
            self._visit(node, command.stdin, [])
            if words and not self._data[words[-1][-1].end_byte : node.start_byte].replace(b"\\\n", b""):
                words[-1].append(node)
            else:
                words.append([node])

    def _redirect(self, node: Node, command: Command, words: list[list[Node]], following: list[Node]) -> None:
        if node.type == "heredoc_redirect":
            for index, child in enumerate(node.children):
                if child.type in _REDIRECTS or node.field_name_for_child(index) == "argument":
                    self._take(child, command, words, following)
                elif child.is_named and not child.type.startswith(("heredoc", "file_descriptor")):
                    following.append(child)
            command.stdin = Input(text=self._heredoc(node))
            return
        self._check_gaps(node.children)
        operator = next(child.type for child in node.children if not child.is_named)
        # The grammar takes the words after a redirection for more of its targets. They are arguments.
        targets: list[list[Node]] = []
        for child in node.named_children:
            if child.type != "file_descriptor":
                self._take(child, command, targets, following)
        if operator.endswith("-") or not targets:
            words += targets
            return
        target, words[len(words) :] = read_word(targets[0], self._variables), targets[1:]
        if operator == "<<<":
            command.stdin = Input(text=target)
        elif operator.startswith("<"):
            command.stdin = Input(file=target)
            command.reads.append(target)
        elif not (operator == ">&" and re.fullmatch(r"\d+-?|-", target.text)):
            command.writes.append(target)
            command.replaces += [] if operator.endswith(">>") else [target]

    def _heredoc(self, node: Node) -> Word:
        start, body, end = (
            next((child for child in node.children if child.type == f"heredoc_{name}"), None)
            for name in ("start", "body", "end")
        )
        if not (start and body and end):
            raise UnreadableError
        first, last = (self._data.rfind(b"\n", 0, part.start_byte) + 1 for part in (body, end))
        last_line = self._data[last:].partition(b"\n")[0].decode()
        delimiter = re.sub(r"""['"\\]""", "", source(start))
        text = self._data[first:last].decode()
        strips_tabs = any(child.type == "<<-" for child in node.children)
        lines = [line.lstrip("\t") if strips_tabs else line for line in [*text.split("\n")[:-1], last_line]]
        if delimiter in lines[:-1] or lines[-1] != delimiter or first <= start.start_byte:
            raise UnreadableError
        if delimiter != source(start):
            return Word(text)
        self._expansions_in(text)
        unescaped = _ESCAPED.sub("", text)
        computed = "$(" in unescaped or "`" in unescaped
        return Word(re.sub(r"\\\n|\\([$`\\])", r"\1", text), varies=computed or "$" in unescaped, computed=computed)

    def _leaf(self, node: Node, stdin: Input | None) -> None:
        text = source(node)
        if node.type == "word" and re.search(r"[\s;&|]", _ESCAPED.sub("", text)) and not _is_in_braces(node):
            raise UnreadableError
        if node.type != "string_content" and re.search(r"[<>]\(", _ESCAPED.sub("", text)):
            raise UnreadableError
        self._expansions_in(text)

    def _expansions_in(self, text: str) -> None:
        """Finds the substitutions that the grammar left as plain text."""
        self._backticks(text, Input())
        for found in re.finditer(r"\\.|\$\(", text, re.DOTALL):
            if found[0] == "$(":
                self.read(f": {_substitution_at(text, found.start())}", Input())

    def _backticks(self, text: str, stdin: Input | None, nothing_between: bool = False) -> None:
        rest = _BACKTICKS.sub("", text)
        if "`" in rest or (nothing_between and rest.strip(" \t$")):
            raise UnreadableError
        for found in _BACKTICKS.finditer(text):
            if found[1]:
                self.read(re.sub(r"\\([$`\\])", r"\1", found[1]), stdin)

    def _check_gaps(self, nodes: list[Node]) -> None:
        for before, after in itertools.pairwise(nodes):
            if not _BLANKS.fullmatch(self._data, before.end_byte, after.start_byte):
                raise UnreadableError


def _is_in_braces(node: Node) -> bool:
    parent = node.parent.parent if node.parent and node.parent.type == "concatenation" else node.parent
    return bool(parent and parent.type == "expansion")


def _substitution_at(text: str, start: int) -> str:
    """The shortest `$(…)` there that parses."""
    for _, found in zip(range(20), re.compile(r"\)").finditer(text, start), strict=False):
        try:
            _parse(f": {text[start : found.end()]}".encode())
            return text[start : found.end()]
        except UnreadableError:
            continue
    raise UnreadableError
