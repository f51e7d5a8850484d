"""Has a bash write out its variables, functions and aliases, and reads what it wrote."""

from __future__ import annotations

import codecs
import os
import re
from typing import NamedTuple

# This uses only builtins, since no program can start once a variable is too large. The variables come first, as one
# field, and then each function and alias as a field of its own. A field ends in a NUL. A command may have used PWD
# for something else, such as a password, whereas DIRSTACK always starts with the real folder. A subshell would
# take a millisecond, so this runs in the command's own bash, and no limit or read-only variable may end that.
_SCRIPT = r"""
{
  builtin trap - DEBUG RETURN ERR;
  builtin trap '' XFSZ;
  builtin set +aeuvx;
  builtin unset _shellhand_command;
  builtin printf -v PWD %s "${DIRSTACK[0]:-$PWD}";
  builtin shopt -s extdebug;
  builtin declare -p;
  builtin printf '\0';
  builtin declare -F >| NAMES;
  while IFS=' ' builtin read -r _ _shellhand_options _shellhand_name; do
    builtin printf 'function %s ' "$_shellhand_options";
    builtin declare -F -- "$_shellhand_name";
    builtin declare -f -- "$_shellhand_name";
    builtin printf '\0';
  done < NAMES;
  for _shellhand_name in "${!BASH_ALIASES[@]}"; do
    builtin printf 'alias -- %s=%s\0' "$_shellhand_name" "${BASH_ALIASES[$_shellhand_name]}";
  done;
  builtin shopt -u extdebug;
  builtin printf 'end\0';
} >| REPORT 2>/dev/null
"""
_END = b"\0end\0"
# A value ends at the first newline that is not in one of bash's three kinds of quotes.
_QUOTED = rb""""[^"\\]*(?:\\.[^"\\]*)*"|\$'[^'\\]*(?:\\.[^'\\]*)*'|'[^']*'"""
_VARIABLE = re.compile(rb"(declare) -(\S*) ([^\s=]+)=?((?:%b|\\.|[^\n])*)" % _QUOTED, re.DOTALL)
_FUNCTION_OR_ALIAS = re.compile(rb"(function|alias) -(\S*) ([^\s=]+)[ =](.*)", re.DOTALL)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(rb'\\([\\"$`])')


class Record(NamedTuple):
    kind: str  # This is "declare" for a variable, and otherwise "function" or "alias".
    options: str
    name: str
    body: bytes

    @property
    def is_array(self) -> bool:
        return "a" in self.options.lower()

    @property
    def is_exported(self) -> bool:
        return "x" in self.options and not self.is_array

    def variable_value(self) -> str | None:
        """Returns None for a variable that is declared but not set. An array stays in bash's own words."""
        quoted = self.body
        if self.is_array:
            return os.fsdecode(quoted) or "()"
        if quoted.startswith(b'"'):
            return os.fsdecode(_ESCAPE_IN_DOUBLE_QUOTES.sub(rb"\1", quoted[1:-1]))
        if quoted.startswith(b"$'"):
            return os.fsdecode(_decode_c_string(quoted[2:-1]))
        return None

    def function_source(self) -> tuple[str, str]:
        """Returns the file that defined the function, and its code."""
        place, _, code = os.fsdecode(self.body).partition("\n")
        _line_number, _, file = place.partition(" ")
        return os.path.normpath(file), code.rstrip("\n")


def script(report_path: str, scratch_path: str) -> str:
    """Returns the bash that writes the report. It is one line, like the script that it becomes part of."""
    return " ".join(_SCRIPT.split()).replace("NAMES", scratch_path).replace("REPORT", report_path)


def parse(report: bytes) -> list[Record] | None:
    """Returns None if bash was killed or replaced before it had written all."""
    if not report.endswith(_END):
        return None
    variables, *others = report.split(b"\0")
    matches = [*_VARIABLE.finditer(variables), *filter(None, map(_FUNCTION_OR_ALIAS.match, others))]
    return [Record(match[1].decode(), match[2].decode(), os.fsdecode(match[3]), match[4]) for match in matches]


def _decode_c_string(text: bytes) -> bytes:
    """Bash writes the same escapes as Python, except for the escape character itself."""
    pieces = [piece.replace(rb"\E", rb"\033") for piece in text.split(rb"\\")]
    return codecs.escape_decode(rb"\\".join(pieces))[0]
