"""Judges rm and kill, which are ordinary work on a few named targets and risky on any others."""

import re

from core.risk import paths
from core.risk.invocation import Invocation
from core.risk.walk import Walk
from core.risk.words import Word

_MAX_NAMED_FILES = 10
_TEMPORARY_FILE = re.compile(r"\$\(mktemp[ \w-]*\)")
_READS_A_PID_FILE = re.compile(r"(?:\$\(|`)\s*(?:cat |<)")
_PROCESS_GROUP_OR_INIT = re.compile(r"-\d+|0|1")


def judge_rm(walk: Walk, call: Invocation) -> None:
    arguments = call.arguments()
    for operand in arguments.operands:
        walk.disk.remove(call, operand)
    targets = [operand for operand in arguments.operands if not _is_expendable(operand)]
    sweeps = () if call.in_bulk else walk.places.sweeps(targets)
    if call.in_bulk or len(targets) > _MAX_NAMED_FILES or not all(target.is_certain for target in targets):
        reason = "deletes files by wildcard, in bulk, or by a name that can't be known beforehand"
        walk.findings.note_sweep(call, reason, sweeps)
    elif targets and arguments.has("-r", "-R", "--recursive"):
        walk.findings.note_sweep(call, "deletes a folder and all that is in it", sweeps)


def judge_kill(walk: Walk, call: Invocation) -> None:
    first = call.words[0].text if call.words else ""
    if first in ("-l", "-L", "-0"):  # These send no signal.
        return
    if first in ("-s", "-n"):
        targets = call.words[2:]
    elif first.startswith("-") and len(call.words) > 1:
        targets = call.words[1:]
    else:
        targets = call.words
    has_listed_processes = walk.has_run("pgrep", "pidof", "ps", "lsof")
    if call.in_bulk or any(_may_be_many_processes(target, has_listed_processes) for target in targets):
        walk.findings.note_inside(call, "kills processes by name, by group, or all of them")
    else:
        walk.findings.note(call, "write", "signals a process")


def _is_expendable(target: Word) -> bool:
    if target.varies:
        return bool(_TEMPORARY_FILE.fullmatch(target.text))
    return paths.is_regenerable(target.text)


def _may_be_many_processes(target: Word, has_listed_processes: bool) -> bool:
    # A pid file, or a variable such as $!, names one process. Another command's output may name any number.
    if target.computed and not _READS_A_PID_FILE.match(target.text):
        return True
    if target.varies and has_listed_processes:  # The variable probably loops over that list.
        return True
    return bool(_PROCESS_GROUP_OR_INIT.fullmatch(target.text))
