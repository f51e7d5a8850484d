"""Judges a call of a function or an alias by its body, with the call's arguments filled in."""

import re
from dataclasses import replace

from core.risk.definitions import Definition
from core.risk.findings import Script
from core.risk.invocation import Invocation
from core.risk.shell import Command
from core.risk.walk import Walk
from core.risk.words import Word

_KEYWORDS_BEFORE_A_NAME = ("time", "-p", "--", "!")
_CHANGES_ITS_ARGUMENTS = re.compile(r"\b(?:shift|set|eval|source)\b|\(\)")
_SPLITS_AN_ARGUMENT = re.compile(r"""(?<!")\$\{?[@\d]""")
_BLANK_OR_GLOB = re.compile(r"[\s*?\[]|^$")
_BUILTINS = {
    *(".", ":", "[", "alias", "bg", "bind", "break", "builtin", "caller", "cd", "command", "compgen", "complete"),
    *("continue", "declare", "dirs", "disown", "echo", "enable", "eval", "exec", "exit", "export", "false", "fc", "fg"),
    *("getopts", "hash", "help", "history", "jobs", "kill", "let", "local", "mapfile", "popd", "printf", "pushd"),
    *("pwd", "read", "readarray", "readonly", "return", "set", "shift", "shopt", "source", "test", "time", "times"),
    *("trap", "true", "type", "typeset", "ulimit", "umask", "unalias", "unset", "wait"),
}


def judge_definitions(walk: Walk, call: Invocation, command: Command) -> bool:
    is_defined = False
    for index, word in enumerate(call.words):
        named_call = replace(call, name=word.text, words=call.words[index + 1 :])
        aliases = [] if word.text in command.quoted_words else walk.definitions.aliases_named(word.text)
        for alias in aliases:
            _judge_alias(walk, named_call, alias)
        if function := walk.definitions.function_named(word.text):
            _judge_function(walk, named_call, function)
        is_defined = is_defined or bool(aliases or function)
        if word.text not in _KEYWORDS_BEFORE_A_NAME:
            break
    return is_defined


def judge_if_missing(walk: Walk, call: Invocation) -> None:
    """Bash hands a program that it can't find to `command_not_found_handle`."""
    handler = walk.definitions.function_named("command_not_found_handle")
    if not handler or call.name in _BUILTINS or walk.definitions.function_named(call.name):
        return
    name = Word(call.name)
    if not walk.files.possible_contents(name, on_path=True):
        _judge_function(walk, replace(call, words=[name, *call.words]), handler)


def _judge_alias(walk: Walk, call: Invocation, alias: Definition, before: str = "") -> None:
    """`before` is the text of the aliases that came before this one in the command."""
    code = before + alias.code
    _judge_body(walk, call, alias, f'{code} "$@"' if call.words else code, call.words)
    if call.words and code.endswith((" ", "\t")):  # After such an alias, bash looks up the next word too.
        for next_alias in walk.definitions.aliases_named(call.words[0].text):
            _judge_alias(walk, replace(call, words=call.words[1:]), next_alias, before=code)


def _judge_function(walk: Walk, call: Invocation, function: Definition) -> None:
    if function in walk.definitions.open:
        if call.stdin and call.stdin.output_of:
            walk.findings.note(call, "risky", "pipes into itself, as a fork bomb does")
        return
    _judge_body(walk, call, function, function.code, call.words)
    if not _gets_arguments_as_given(function, call.words):
        _judge_body(walk, call, function, function.code, arguments=None)


def _gets_arguments_as_given(function: Definition, arguments: list[Word]) -> bool:
    if _CHANGES_ITS_ARGUMENTS.search(function.code) or any(word.wild or word.varies for word in arguments):
        return False
    may_be_split = any(_BLANK_OR_GLOB.search(word.text) for word in arguments)
    return not (may_be_split and _SPLITS_AN_ARGUMENT.search(function.code))


def _judge_body(walk: Walk, call: Invocation, definition: Definition, code: str, arguments: list[Word] | None) -> None:
    walk.definitions.note_use(definition)
    walk.definitions.open.append(definition)
    # A `never_ask` rule names a program, so it must not cover a function that has taken the program's name.
    walk.findings.open_scripts.append(Script(f"{definition.kind} {definition.name}", code, argvs=()))
    walk.judge_code(replace(call, parameters=arguments), "shell", Word(code))
    walk.findings.open_scripts.pop()
    walk.definitions.open.pop()
