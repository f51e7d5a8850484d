"""Decides what is passed on from a bash that has ended, and which of its functions belong to installed tools."""

from __future__ import annotations

import os
import re
from typing import Callable, Container

from .shell import Definitions, Function, Shell, Variable
from .shell_report import Record

IsInstalled = Callable[[str, str], bool]  # Takes a function's name, and the file that defined it.

_MAX_BYTES = 2**20  # Every step loads all of this. It is also half of what Linux lets a program's environment hold.
_MAX_EXPORTED_BYTES = 2**17 - 2  # Linux starts no program if a name and its value are longer.
_EXPORTED_FUNCTION = "BASH_FUNC_%%"

# These describe one bash or one login. SHELLOPTS and BASHOPTS would pass on options such as `set -e`.
_NEVER_KEPT = re.compile(r"_|_shellhand_.*|SHLVL|SSH_CLIENT|SSH_CONNECTION|SHELLOPTS|BASHOPTS")
# Bash sets these itself, or they change how it reads a command, which the risk gate must be able to foresee.
_KEPT_ONLY_IF_EXPORTED = re.compile(
    r"BASH(?:_\w+|PID)?|COMP_\w+|DIRSTACK|EPOCH(?:REALTIME|SECONDS)|E?UID|FUNCNAME|GROUPS|HOSTNAME|(?:HOST|MACH|OS)TYPE"
    r"|HIST(?:CMD|CONTROL|FILE|FILESIZE|SIZE)|LINENO|MAILCHECK|OPT(?:ARG|ERR|IND)|PIPESTATUS|PPID|PROMPT_COMMAND"
    r"|PS[0-4]|S?RANDOM|SECONDS|CDPATH|EXECIGNORE|FUNCNEST|GLOBIGNORE|IFS|POSIXLY_CORRECT|TMOUT"
)
_KEPT_ATTRIBUTES = "aAilu"  # A variable that stayed read-only would make the command that set it fail the next time.
# The script around a command uses these words, and must never run a thread's code by them.
_RESERVED_NAMES = {
    *("builtin", "command", "eval", "trap", "exit", "printf", "local", "set", "break", ":"),
    *("{", "}", "[[", "!", "if", "then", "else", "elif", "fi", "case", "esac", "for", "while", "until", "do", "done"),
}
# Each bash reads shellhand's own file anew, and nothing is completed without a terminal.
_NEEDLESS_FILE = re.compile(r"^/run/shellhand/|bash[-_]completion")
_FILE_OF_A_TOOL = re.compile(
    r"^/(?:etc/profile\.d|usr/lib|usr/share)/|(?:^|/)(?:nvm\.sh|conda\.sh|asdf\.sh|bin/activate)$"
    r"|(?:^|/)\.(?:nvm|rvm|gvm|sdkman|asdf)/"
)


def is_from_a_tool(_name: str, file: str) -> bool:
    return bool(_FILE_OF_A_TOOL.search(file))


class CarryOver:
    """Builds the next shell from a bash's report. The variables in `withheld` are left out."""

    def __init__(self, before: Shell, withheld: Container[str], is_installed: IsInstalled = is_from_a_tool) -> None:
        self._before = before
        self._withheld = withheld
        self._is_installed = is_installed
        self._too_large: set[str] = set()
        self._reserved: set[str] = set()
        self.shell = Shell(_unseen_by_bash(before.environment), Definitions({}, {}, {}))

    def take(self, records: list[Record]) -> None:
        room = _MAX_BYTES
        for record in sorted(records, key=lambda record: len(record.body)):  # The largest are the ones left out.
            if not self._is_wanted(record):
                continue
            room -= len(record.name) + len(record.body)
            if room < 0:
                self._too_large.add(record.name)
            elif record.kind == "declare":
                self._take_variable(record)
            elif record.name in _RESERVED_NAMES:
                self._reserved.add(record.name)
            elif record.kind == "function":
                self._take_function(record)
            else:
                self.shell.definitions.aliases[record.name] = os.fsdecode(record.body)

    @property
    def remarks(self) -> list[str]:
        """Says what was left out that a person would expect to last."""
        remarks = []
        if self._too_large:
            remarks.append(f"too large to keep for the next command: {_list(self._too_large)}")
        if self._reserved:
            remarks.append(f"not kept for the next command, since shellhand needs the name: {_list(self._reserved)}")
        return remarks

    def _is_wanted(self, record: Record) -> bool:
        if record.kind != "declare":
            return not record.name.startswith("_shellhand_")
        is_reference = "n" in record.options  # It would hide from the risk gate which variable is read.
        if is_reference or record.name in self._withheld or _NEVER_KEPT.fullmatch(record.name):
            return False
        return record.is_exported or not _KEPT_ONLY_IF_EXPORTED.fullmatch(record.name)

    def _take_variable(self, record: Record) -> None:
        value = record.variable_value()
        if value is None:
            return
        if not record.is_exported and record.name != "PWD":
            attributes = "".join(option for option in record.options if option in _KEPT_ATTRIBUTES)
            self.shell.definitions.variables[record.name] = Variable(value, attributes)
        elif _can_export(record.name, value):
            self.shell.environment[record.name] = value
        else:
            self._too_large.add(record.name)

    def _take_function(self, record: Record) -> None:
        file, code = record.function_source()
        if _NEEDLESS_FILE.search(file):
            return
        if record.is_exported and not _can_export(_EXPORTED_FUNCTION + record.name, code):
            self._too_large.add(record.name)
            return
        # A function that was carried over no longer knows its first file.
        earlier = self._before.definitions.functions.get(record.name)
        is_installed = (
            earlier.is_installed if earlier and earlier.code == code else self._is_installed(record.name, file)
        )
        self.shell.definitions.functions[record.name] = Function(code, record.is_exported, is_installed)


def _unseen_by_bash(environment: dict[str, str]) -> dict[str, str]:
    """Bash hands a variable with a name such as `a.b` on to programs, but does not list it."""
    return {
        name: value
        for name, value in environment.items()
        if not name.isidentifier() and not name.startswith("BASH_FUNC_")
    }


def _can_export(name: str, value: str) -> bool:
    return len(os.fsencode(name + value)) <= _MAX_EXPORTED_BYTES


def _list(names: set[str]) -> str:
    return ", ".join(sorted(names))[:200]
