"""Judges awk and sed, whose small programs can run commands and write files."""

import re
from dataclasses import replace

from core.risk.invocation import Invocation
from core.risk.languages import EXTENSIONS
from core.risk.walk import Walk
from core.risk.words import Word

_SED_RUNS_A_COMMAND = re.compile(r"(?:^|;)\s*[\d$]*e(?:\s|$)|^s(\W).*\1[gip]*e[gip]*$")
_SED_WRITES_A_FILE = re.compile(r"(?:^|[;/])[\d$gip]*w +(\S+)$")
_SED_BACKUP_OPTION = re.compile(r"-i\.|--in-place=.")
_HARMFUL_WORD = re.compile(
    r"(?i)\brm|remove|delete|unlink|trunc|drop|system|exec|eval|spawn|subprocess|post|\bput|write|open"
)
_MAX_SEARCHED_CHARACTERS = 1000


def judge_awk(walk: Walk, call: Invocation) -> None:
    arguments = call.arguments("-F -v -f -i -e")
    files = arguments.operands
    if arguments.has("-f"):
        for script in arguments.values("-f"):
            walk.judge_script(call, script, "awk")
    else:
        for code in arguments.values("-e") or files[:1]:
            walk.judge_code(call, "awk", replace(code, computed=False))
        if not arguments.has("-e"):
            files = files[1:]
    for file in files:
        if arguments.has("-i"):
            walk.disk.overwrite(call, file)
        else:
            walk.disk.read(call, file)


def judge_sed(walk: Walk, call: Invocation) -> None:
    arguments = call.arguments("-e -f --expression --file")
    scripts = arguments.values("-e", "--expression")
    files = arguments.operands
    if not scripts and not arguments.has("-f", "--file"):
        scripts = files[:1]
        files = files[1:]
    for script in scripts:
        if _SED_RUNS_A_COMMAND.search(script.text[:_MAX_SEARCHED_CHARACTERS]):
            walk.findings.note(call, "risky", "runs commands that can't be read beforehand")
        if written := _SED_WRITES_A_FILE.search(script.text[-_MAX_SEARCHED_CHARACTERS:]):
            walk.disk.write(call, Word(written[1]))
    for file in files:
        if arguments.has("-i", "--in-place"):
            _judge_edit_in_place(walk, call, scripts, file)
        else:
            walk.disk.read(call, file)


def _judge_edit_in_place(walk: Walk, call: Invocation, scripts: list[Word], file: Word) -> None:
    # After a harmless edit, a Python, Ruby or JavaScript file can still be judged by its old content.
    # A shell script can't, because any word could be a command there.
    is_harmless = bool(scripts) and not any(script.varies or _HARMFUL_WORD.search(script.text) for script in scripts)
    content = "" if is_harmless and file.text.endswith(tuple(EXTENSIONS)) else None
    if any(_SED_BACKUP_OPTION.match(word.text) for word in call.words):
        walk.disk.write(call, file, content)
    else:
        walk.disk.overwrite(call, file, content)
