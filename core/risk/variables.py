"""Tells which variables decide what a command does."""

import re
from collections.abc import Sequence

_REFERENCE = re.compile(
    r"""\$\{?[!#]?([A-Za-z_]\w*)|\bprocess\.env\.(\w+)|(?:environ(?:\.get)?|getenv|\bENV|\benv)[(\[{]["']?(\w+)"""
)
_QUOTED_OR_ESCAPED = re.compile(r"""\\.|"(?:[^"\\]|\\.)*"|'[^']*'""", re.DOTALL)
_ASSIGNMENT = re.compile(r"\b(\w+)\+?=|\bfor\s+(\w+)|\bread\b([\w -]*)")
# These variables change with each moment or login, or the approval card shows them in another way.
_IGNORED = re.compile(
    r"_|PWD|HOME|S?RANDOM|SECONDS|LINENO|EPOCH\w+|PPID|HISTCMD|PIPESTATUS|SHLVL|BASH(?!_ENV|_FUNC_)\w*|READLINE_\w+"
    r"|SSH_(?:CLIENT|CONNECTION|TTY)|XDG_SESSION_\w+|FUNCNAME"
)
_AFFECTS_ANY_PROGRAM = re.compile(r"PATH|HOME|CDPATH|BASH_ENV|BASH_FUNC_.*|SHELLOPTS|BASHOPTS|GLOBIGNORE|LD_\w+")
# These programs act only on their arguments. Any other program may read any variable, as psql reads PGHOST.
_PROGRAMS_WITHOUT_VARIABLES = {
    *("cat", "cd", "chmod", "chown", "cp", "echo", "find", "grep", "ls", "mkdir", "mv", "printf", "rm", "rmdir"),
    *("sleep", "sudo", "test", "touch", "true", "truncate", "xargs", "bash", "sh"),
}


def named_in(code: str) -> set[str]:
    """Returns the variables that code refers to, in shell or in a common language."""
    names = {name for groups in _REFERENCE.findall(code) for name in groups if name}
    if re.search(r"\bcd +-(?![\w-])|~-", code):
        names.add("OLDPWD")
    return {name for name in names if not _IGNORED.fullmatch(name)}


def expected_by(command: str) -> set[str]:
    """Returns the variables that the shell will fill in, and that the command does not set itself."""
    expandable = _QUOTED_OR_ESCAPED.sub(_keep_if_double_quoted, command)
    assigned = {name for groups in _ASSIGNMENT.findall(command) for name in " ".join(groups).split()}
    return named_in(expandable) - assigned


def read_implicitly(exported: Sequence[str], programs: Sequence[str]) -> set[str]:
    """Returns the exported variables that these programs may read even if the command does not name them."""
    may_read_any = not programs or not _PROGRAMS_WITHOUT_VARIABLES.issuperset(programs)
    return {name for name in exported if may_read_any or _AFFECTS_ANY_PROGRAM.fullmatch(name)}


def _keep_if_double_quoted(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith('"') else ""
