"""Judges shells, and the builtins that run code or change the folder."""

import re
from dataclasses import replace

from core.risk.arguments import Arguments, Syntax
from core.risk.invocation import Invocation
from core.risk.walk import Walk
from core.risk.words import UNKNOWN, Word, join

# A shell takes `+e` and a lone `-` as options, although they look like operands.
_UNUSUAL_OPTION = re.compile(r"[+]\w+|-")


def judge_shell(walk: Walk, call: Invocation) -> None:
    arguments = call.arguments("-o -O --rcfile --init-file")
    for startup_file in arguments.values("--rcfile", "--init-file"):
        walk.judge_script(call, startup_file)
    operands = [word for word in arguments.operands if not _UNUSUAL_OPTION.fullmatch(word.text)]
    # Options after the first operand belong to the script.
    own_words = call.words[: call.words.index(operands[0])] if operands else call.words
    options = Arguments(own_words, Syntax.taking("-o -O"))
    if options.has("-n") and not options.has("-i", "-c"):
        walk.findings.note(call, "read", "only checks syntax")
    elif options.has("-c"):
        walk.judge_code(call, "shell", operands[0] if operands else UNKNOWN)
    elif operands and not options.has("-s") and operands[0].text != "/dev/stdin":
        walk.judge_script(call, operands[0])
    else:
        walk.judge_stdin(call, "shell")


def judge_source(walk: Walk, call: Invocation) -> None:
    if not call.words:
        return
    file = call.words[0]
    walk.disk.read(call, file)
    if file.text == "/dev/stdin":
        walk.judge_stdin(call, "shell")
    else:
        walk.judge_script(call, file)


def judge_eval(walk: Walk, call: Invocation) -> None:
    code = join(call.words, " ")
    walk.judge_code(call, "shell", replace(code, computed=not code.is_certain))


def judge_trap(walk: Walk, call: Invocation) -> None:
    operands = call.arguments().operands
    if len(operands) > 1:  # A lone operand is a signal to reset.
        walk.judge_code(call, "shell", operands[0])


def judge_alias(walk: Walk, call: Invocation) -> None:
    for word in call.words:
        name, equals_sign, text = word.text.partition("=")
        if equals_sign:
            walk.definitions.add_alias(name, text)
        code = text.strip()
        if not code:
            continue
        if code[-1] not in ";&})":  # Any arguments may follow the alias when it is used.
            code += ' "$@"'
        walk.judge_code(call, "shell", word.with_text(code))


def judge_cd(walk: Walk, call: Invocation) -> None:
    operands = call.arguments().operands
    walk.disk.enter(operands[0] if operands else Word("~"))
