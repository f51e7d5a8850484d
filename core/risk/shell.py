"""Reads bash text into a flat list of the simple commands that it may run, in order."""

import re
from dataclasses import dataclass, field

from tree_sitter import Node

from core.risk import grammar, parsing
from core.risk.verdict import MAX_LINE_LENGTH
from core.risk.words import Word, read_word, source

_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`|\\.", re.DOTALL)


class UnreadableError(Exception):
    """The text does not parse, or bash might read it differently from the grammar."""


@dataclass(frozen=True)
class Input:
    """This is a command's standard input. With no field set, the input is unknown."""

    text: Word | None = None
    file: Word | None = None
    output_of: "Command | None" = None


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    assignments: list[tuple[str, Word]] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    replaces: list[Word] = field(default_factory=list)  # The shell empties these written files first.
    stdin: Input | None = None
    defines: str | None = None  # The command is in the body of this function.
    after_cd: "Command | None" = None  # The command runs only if this `cd` has succeeded.
    loops: dict[str, list[Word]] = field(default_factory=dict)  # Each enclosing loop's variable takes these values.
    line: str = ""  # This is how it was written, up to the end of its first line.
    quoted_words: set[str] = field(default_factory=set)  # These have quotes or escapes, so they name no alias.
    is_redefined: bool = False  # The judge has found that its name may stand for a function or an alias.


@dataclass
class _Draft:
    """A draft holds a command while its nodes are being read."""

    command: Command
    words: list[list[Node]] = field(default_factory=list)  # Each word is a run of nodes that touch.
    following: list[Node] = field(default_factory=list)  # These run later, like the subshell in `time (…)`.


def commands_in(text: str, stdin: Input | None = None, parameters: list[Word] | None = None) -> list[Command]:
    reader = _Reader(parameters)
    reader.read(text, stdin)
    return reader.commands


def _refuse_if(is_misread: bool) -> None:
    if is_misread:
        raise UnreadableError


def _add_target(command: Command, redirect: Node, operator: str, target: Word) -> None:
    if operator == "<<<":
        _add_input(command, redirect, Input(text=target))
    elif operator.startswith("<"):
        _add_input(command, redirect, Input(file=target))
        command.reads.append(target)
    is_a_descriptor = operator == ">&" and re.fullmatch(r"\d+-?|-", target.text)
    if ">" in operator and not is_a_descriptor:
        command.writes.append(target)
        if not operator.endswith((">>", "<>")):
            command.replaces.append(target)


def _add_input(command: Command, redirect: Node, given: Input) -> None:
    """Input on another descriptor may be passed on as standard input, but does not take its place."""
    descriptor = redirect.child_by_field_name("descriptor")
    if not (descriptor and source(descriptor).strip("0") and command.stdin):
        command.stdin = given


class _Reader:
    def __init__(self, parameters: list[Word] | None) -> None:
        self.commands: list[Command] = []
        self._parameters = parameters
        self._variables = {str(number): word for number, word in enumerate(parameters or [], 1)}
        self._function: str | None = None
        self._cd: Command | None = None
        self._loops: dict[str, list[Word]] = {}
        self._open_texts: list[parsing.Parsed] = []  # A substitution may have to be parsed apart. It comes last.

    def read(self, text: str, stdin: Input | None) -> None:
        data = text.encode(errors="replace")
        _refuse_if(grammar.has_false_blanks(data))
        parsed = parsing.parse(data)
        if not parsed:
            raise UnreadableError
        self._open_texts.append(parsed)
        self._visit(parsed.root, stdin, [])
        self._open_texts.pop()

    @property
    def _data(self) -> bytes:
        return self._open_texts[-1].seen

    def _visit(self, node: Node, stdin: Input | None, redirects: list[Node]) -> Command | None:
        """Returns the command if the node is a single command. `redirects` are those written after the node."""
        match node.type:
            case "command" | "declaration_command" | "unset_command":
                return self._read_command(node.children + redirects, stdin)
            case "variable_assignment" if not grammar.is_arithmetic(node):
                return self._read_command([node, *redirects], stdin)
            case "redirected_statement":
                _refuse_if(grammar.has_text_between(node.children, self._data))
                body = node.child_by_field_name("body")
                redirects = [child for child in node.children if child != body] + redirects
                return self._visit(body, stdin, redirects) if body else self._read_command(redirects, stdin)
            case "pipeline" | "list" | "negated_command":
                return self._read_chain(node, stdin, redirects)
            case _ if redirects:
                group = self._read_command(redirects, stdin)
                self._visit(node, group.stdin, [])
            case "function_definition":
                outer_function = self._function
                self._function = source(node.named_children[0])
                self._visit_children(node, Input())
                self._function = outer_function
            case "for_statement":
                self._read_loop(node, stdin)
            case "process_substitution":
                self._visit_children(node, Input() if node.children[0].type == ">(" else stdin)
            case "command_substitution" if "`" in node.children[0].type:
                text_outside_backticks = _BACKTICKS.sub("", source(node)).strip(" \t$")
                _refuse_if(bool(text_outside_backticks))
                self._read_backticks(source(node), stdin)
            case "file_redirect":
                self._read_command([node], stdin)
            case "heredoc_redirect" | "herestring_redirect":  # The grammar is shown only those that are in doubt.
                raise UnreadableError
            case "comment":
                _refuse_if(grammar.is_false_comment(node, self._data))
            case "simple_expansion" if grammar.is_false_variable(node):
                raise UnreadableError
            case _ if grammar.is_unparsed_text(node):
                _refuse_if(grammar.hides_an_operator(node))
                self._read_substitutions(source(node))
            case _:
                self._visit_children(node, stdin)
        return None

    def _visit_children(self, node: Node, stdin: Input | None) -> None:
        for child in node.children:
            self._visit(child, stdin, [])

    def _read_loop(self, node: Node, stdin: Input | None) -> None:
        values = [read_word([value], self._variables) for value in node.children_by_field_name("value")]
        self.commands.append(Command(reads=values))
        outer_loops = self._loops
        self._loops = outer_loops | {source(node.named_children[0]): values}
        self._visit_children(node, stdin)
        self._loops = outer_loops

    def _read_chain(self, node: Node, stdin: Input | None, redirects: list[Node]) -> Command | None:
        """Reads commands that are joined by `|`, `&&` or `||`. Returns the last command of a pipeline."""
        links = grammar.links_of(node)
        outer_cd = self._cd
        last: Command | None = None
        next_stdin = stdin
        has_alternative = False
        for link in links:
            if link.type in ("|", "|&"):
                next_stdin = Input(output_of=last)
            elif link.type == "||":
                self._cd = outer_cd
                has_alternative = True
            elif link.type == "&&":
                if last and last.words and last.words[0].text == "cd" and not has_alternative:
                    self._cd = last
            elif link.type == "comment":
                self._visit(link, next_stdin, [])
            elif link.is_named:
                last = self._visit(link, next_stdin, redirects if link == links[-1] else [])
        self._cd = outer_cd
        return last if node.type == "pipeline" else None

    def _read_command(self, nodes: list[Node], stdin: Input | None) -> Command:
        _refuse_if(grammar.has_text_between(nodes, self._data))
        command = Command(stdin=stdin, defines=self._function, after_cd=self._cd, loops=self._loops)
        command.line = self._line_of(nodes)
        draft = _Draft(command)
        for node in nodes:
            self._add_node(node, draft)
        command.words = [word for pieces in draft.words for word in self._expand(pieces)]
        spellings = {"".join(map(source, pieces)).replace("\\\n", "") for pieces in draft.words}
        parameters = {word.text for word in self._parameters or []}  # How these were spelled is not known.
        command.quoted_words = {word.text for word in command.words} - spellings - parameters
        if draft.words:
            _refuse_if(grammar.is_false_program_name(draft.words[0][0]))
        self.commands.append(command)
        for node in draft.following:
            self._visit(node, stdin, [])
        return command

    def _line_of(self, nodes: list[Node]) -> str:
        start = nodes[0].start_byte
        end = min(nodes[-1].end_byte, start + MAX_LINE_LENGTH)
        text = self._open_texts[-1].data[start:end].decode(errors="ignore")
        return re.split(r"(?<!\\)\n", text, maxsplit=1)[0]

    def _expand(self, pieces: list[Node]) -> list[Word]:
        word = read_word(pieces, self._variables)
        if self._parameters is not None and word.varies and word.text in ("$@", "${@}"):
            return self._parameters
        return [word]

    def _add_node(self, node: Node, draft: _Draft) -> None:
        if node.type == "variable_assignment":
            self._add_assignment(node, draft.command)
        elif node.type == "file_redirect":
            self._add_redirect(node, draft)
        elif node.type == "subshell":
            draft.following.append(node)
        else:
            self._visit(node, draft.command.stdin, [])
            if draft.words and grammar.are_one_word(draft.words[-1][-1], node, self._data):
                draft.words[-1].append(node)
            else:
                draft.words.append([node])

    def _add_assignment(self, node: Node, command: Command) -> None:
        _refuse_if(grammar.is_false_assignment(node, self._data))
        self._visit_children(node, command.stdin)
        name = source(node.children[0])
        value = node.child_by_field_name("value")
        self._variables[name] = read_word([value], self._variables) if value else Word("")
        command.assignments.append((name, self._variables[name]))

    def _add_redirect(self, node: Node, draft: _Draft) -> None:
        _refuse_if(grammar.has_text_between(node.children, self._data))
        parsed = self._open_texts[-1]
        sign = next(child for child in node.children if not child.is_named)
        operator = "<<<" if parsed.data.startswith(b"<<<", sign.start_byte) else source(sign)
        heredoc = parsed.heredocs.get(sign.start_byte)
        command = draft.command
        targets = _Draft(command, following=draft.following)
        words = [child for child in node.named_children if child.type != "file_descriptor"]
        for child in words[1:] if heredoc else words:
            self._add_node(child, targets)
        # The grammar takes all words after a redirection for its targets. To bash, all but the first are arguments.
        if heredoc:
            if not heredoc.is_quoted:
                self._read_substitutions(heredoc.text)
            _add_input(command, node, Input(text=heredoc.as_word()))
        elif targets.words and not operator.endswith("-"):  # `>&-` closes a descriptor, and has no target.
            _add_target(command, node, operator, read_word(targets.words.pop(0), self._variables))
        draft.words += targets.words

    def _read_substitutions(self, text: str) -> None:
        """Reads the command substitutions that the grammar left as plain text."""
        self._read_backticks(text, Input())
        for found in re.finditer(r"\\.|\$\(", text, re.DOTALL):
            if found[0] == "$(":
                substitution = parsing.substitution_at(text, found.start())
                _refuse_if(substitution is None)
                self.read(f": {substitution}", Input())

    def _read_backticks(self, text: str, stdin: Input | None) -> None:
        _refuse_if("`" in _BACKTICKS.sub("", text))
        for found in _BACKTICKS.finditer(text):
            if found[1]:
                self.read(re.sub(r"\\([$`\\])", r"\1", found[1]), stdin)
