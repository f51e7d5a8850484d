"""Judges find, fd, xargs and parallel, which run a command once for each of many items."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from core.risk import paths
from core.risk.arguments import Arguments, Syntax
from core.risk.invocation import Invocation
from core.risk.verdict import Sweep
from core.risk.walk import Walk
from core.risk.words import UNKNOWN, Word

_NOT_GITS_OWN = re.compile(r"\*\.(?!pack|idx|rev)\w+")  # No file that a repository needs has such a name.


def judge_find(walk: Walk, call: Invocation) -> None:
    texts = [word.text for word in call.words]
    index = 0
    while index < len(texts):
        action = texts[index]
        index += 1
        if action == "-delete":
            walk.findings.note_sweep(call, "deletes every file that it finds", _searched_by(walk, call))
        elif action in ("-fprint", "-fprint0", "-fprintf", "-fls") and index < len(texts):
            walk.disk.write(call, call.words[index])
        elif action in ("-exec", "-execdir", "-ok", "-okdir"):
            end = _end_of_exec(texts, index)
            # A found file may be any path or name that find was given, so assume one that holds credentials.
            found = next((text for text in texts[: index - 1] if paths.holds_credentials(text)), "{}")
            command_line = _fill_placeholder(call.words[index:end], "{}", found)
            walk.judge_program(Invocation("", command_line, call.stdin, in_bulk=True))
            index = end


def judge_fd(walk: Walk, call: Invocation) -> None:
    for index, word in enumerate(call.words):
        if word.text in ("-x", "-X", "--exec", "--exec-batch"):
            walk.judge_program(Invocation("", [*call.words[index + 1 :], UNKNOWN], call.stdin, in_bulk=True))
            return


def judge_xargs(walk: Walk, call: Invocation) -> None:
    arguments = call.arguments("-a -d -E -I -J -L -n -P -s -j --arg-file --delimiter --max-args --max-procs --jobs")
    earlier_arguments = (word for argv in walk.runs[:-1] for word in argv[1:])
    if walk.has_run("find") and any(map(paths.holds_credentials, earlier_arguments)):
        walk.findings.note(call, "risky", "is handed files that hold credentials")
    if not arguments.operands:
        if call.name == "parallel":  # With no command, it runs each line of its input.
            walk.judge_stdin(call, "shell")
        return
    start = arguments.position_of(0)
    placeholders = Arguments(call.words[:start], Syntax.taking("-I -J")).values("-I", "-J", "--replace")
    placeholder = placeholders[0].text if placeholders else "{}"
    command_line = call.words[start:]
    if any(placeholder in word.text for word in command_line):
        command_line = _fill_placeholder(command_line, placeholder, placeholder)
    else:
        command_line.append(UNKNOWN)
    if call.name == "parallel":  # It hands its command to a shell.
        command_line = [Word("sh"), Word("-c"), Word(" ".join(word.text for word in command_line))]
    walk.judge_program(Invocation("", command_line, in_bulk=True))


def _searched_by(walk: Walk, call: Invocation) -> tuple[Sweep, ...]:
    texts = [word.text for word in call.words]
    if call.in_bulk or texts[0] in ("-H", "-L", "-P") or "-follow" in texts or "-files0-from" in texts:
        return ()
    folders = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), call.words)) or [Word(".")]
    names = [name for option, name in pairwise(texts) if option in ("-name", "-iname")]
    has_one_filter = len(names) == 1 and {"-o", "-or", "!", "-not", ","}.isdisjoint(texts) and texts[-1] == "-delete"
    return walk.places.sweeps(folders, is_work_tree=has_one_filter and bool(_NOT_GITS_OWN.fullmatch(names[0])))


def _end_of_exec(texts: list[str], start: int) -> int:
    """Returns the position of the `;`, or of the `+` after `{}`, that ends the command of an `-exec`."""
    for index in range(start, len(texts)):
        if texts[index] == ";" or (texts[index] == "+" and texts[index - 1] == "{}"):
            return index
    return len(texts)


def _fill_placeholder(words: list[Word], placeholder: str, value: str) -> list[Word]:
    """Marks each word that contains the placeholder as varying. A word that is only the placeholder gets `value`."""
    filled = []
    for word in words:
        if word.text == placeholder:
            filled.append(Word(value, varies=True, computed=True))
        elif placeholder in word.text:
            filled.append(replace(word, varies=True))
        else:
            filled.append(word)
    return filled
