"""Decides how to judge a command line: by the table, by a handler, as a script or as an unknown program."""

import posixpath
import re
from dataclasses import replace

from core.risk import paths
from core.risk.commands import judge_assignment
from core.risk.invocation import Invocation
from core.risk.languages import language_of_extension, without_version
from core.risk.programs.by_table import judge_by_table
from core.risk.programs.defined import judge_if_missing
from core.risk.programs.handlers import HANDLERS
from core.risk.table import Program, look_up, programs
from core.risk.walk import Walk
from core.risk.words import Word

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=")
_PUBLISHING_NAME = re.compile(r"(?:^|[/_-])(?<!test_)(?:deploy|publish)[\w-]*(?:\.\w+)?$")
# Each of these names a program, but is more likely another program's subcommand, as in `alembic init`.
_LIKELY_SUBCOMMAND = re.compile(
    r"\W|k|as|at|op|init|service|mail|batch|install|enable|bind|pass|security|source|test|set|host|help|make|go|task"
    r"|screen|script|route|bridge|consul|https?|mount|watch|time|exec|eval|env"
)
_MAX_WRAPPER_WORDS = 8


def judge_command_line(walk: Walk, call: Invocation, search_path: bool) -> None:
    words = _take_assignments(walk, call.words)
    if not words:
        return
    path, *arguments = words
    name, program = look_up(posixpath.basename(path.text).partition("@")[0])  # npx takes `name@version`.
    if without_version(name) in HANDLERS:
        name = without_version(name)
    is_known = program is not None or name in HANDLERS
    call = replace(call, name=name, words=arguments)
    as_written = replace(call, name=path.text)
    walk.runs.append(call.argv)
    with walk.budget.one_level_deeper():
        if search_path and "/" not in path.text:
            judge_if_missing(walk, as_written)
        if not path.is_certain and path.text != "[":
            walk.findings.note(as_written, "risky", "is a program whose name can't be known beforehand")
        elif "/" in path.text and not paths.is_installed_program(path.text):
            walk.judge_script(as_written, path, language=None)
            if is_known:
                _judge_known_program(walk, call, program)
        elif is_known:
            _judge_known_program(walk, call, program)
        elif language := language_of_extension(path.text):  # `uv run` takes a script by its bare name.
            walk.judge_script(call, path, language, arguments=call.words)
        elif search_path and name not in walk.definitions.new_functions and "/" not in path.text:
            walk.judge_script(call, path, language=None, on_path=True)
        else:
            judge_unknown_program(walk, call)


def judge_unknown_program(walk: Walk, call: Invocation) -> None:
    """Judges a program that the table lacks by its name, its verb and any known program among its arguments."""
    if _PUBLISHING_NAME.search(call.name[-100:]):
        walk.findings.note(call, "risky", "looks as if it publishes or deploys")
    judge_by_table(walk, call, programs()["*"])
    # The program may be a wrapper, so skip its own arguments until one of them names a known program.
    for index, word in enumerate(call.words[:_MAX_WRAPPER_WORDS]):
        name = word.text.partition(" ")[0]
        is_known = name in HANDLERS or name in programs()
        if not is_known or _LIKELY_SUBCOMMAND.fullmatch(name):
            continue
        if name != word.text:  # The word is a whole command in quotes.
            with walk.findings.elsewhere():
                walk.judge_code(call, "shell", word)
        elif index + 1 < len(call.words):
            with walk.findings.elsewhere():
                walk.judge_program(call.wrapped(call.words[index:]))
            return


def _take_assignments(walk: Walk, words: list[Word]) -> list[Word]:
    """Judges the leading `NAME=value` words that env and sudo accept, and returns the words after them."""
    for index, word in enumerate(words):
        assignment = _ASSIGNMENT.match(word.text)
        if not assignment:
            return words[index:]
        judge_assignment(walk, assignment[1], word.with_text(word.text[assignment.end() :]))
    return []


def _judge_known_program(walk: Walk, call: Invocation, program: Program | None) -> None:
    if _asks_for_help_or_version(call, program):
        walk.findings.note(call, "read", "only shows its help or version")
    elif program:
        judge_by_table(walk, call, program)
    else:
        findings_before = len(walk.findings.all)
        HANDLERS[call.name](walk, call)
        if len(walk.findings.all) == findings_before:
            walk.findings.note(call, "read", "only looks")


def _asks_for_help_or_version(call: Invocation, program: Program | None) -> bool:
    match [word.text for word in call.words]:
        case ["--version" | "-version" | "-V" | "--help"]:
            return True
        case [*subcommands, "--help"] if len(subcommands) <= 2 and all(map(str.isalpha, subcommands)):
            return not _is_wrapper(call.name, program)  # A wrapper passes the option on to another program.
    return False


def _is_wrapper(name: str, program: Program | None) -> bool:
    if name in HANDLERS:
        return True
    return program is not None and any(not rule.risk and not rule.pattern.has_verb for rule in program.rules)
