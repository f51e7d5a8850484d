"""Which variables decide what a command does."""

import re
from collections.abc import Sequence

_NAMED = re.compile(
    r"""\$\{?[!#]?([A-Za-z_]\w*)|\bprocess\.env\.(\w+)|(?:environ(?:\.get)?|getenv|\bENV|\benv)[(\[{]["']?(\w+)"""
)
_QUOTED_OR_ESCAPED = re.compile(r"""\\.|"(?:[^"\\]|\\.)*"|('[^']*')""", re.DOTALL)
_ASSIGNED = re.compile(r"\b(\w+)\+?=|\bfor\s+(\w+)|\bread\b([\w -]*)")
# They differ from one moment or one login to the next, or the card says them in another way.
_FLEETING = re.compile(
    r"_|PWD|HOME|S?RANDOM|SECONDS|LINENO|EPOCH\w+|PPID|HISTCMD|PIPESTATUS|SHLVL|BASH(?!_ENV|_FUNC_)\w*|READLINE_\w+"
    r"|SSH_(?:CLIENT|CONNECTION|TTY)|XDG_SESSION_\w+|FUNCNAME"
)
_STEER_ANY_PROGRAM = re.compile(r"PATH|HOME|CDPATH|BASH_ENV|BASH_FUNC_.*|SHELLOPTS|BASHOPTS|GLOBIGNORE|LD_\w+")
# These take all that they act on from their arguments. Any other program may read any variable, as psql reads PGHOST.
_READ_NO_VARIABLE = {
    *("cat", "cd", "chmod", "chown", "cp", "echo", "find", "grep", "ls", "mkdir", "mv", "printf", "rm", "rmdir"),
    *("sleep", "sudo", "test", "touch", "true", "truncate", "xargs", "bash", "sh"),
}


def named_in(code: str) -> set[str]:
    names = {name for found in _NAMED.findall(code) for name in found if name}
    names |= {"OLDPWD"} if re.search(r"\bcd +-(?![\w-])|~-", code) else set()
    return {name for name in names if not _FLEETING.fullmatch(name)}


def expected_by(command: str) -> set[str]:
    """Those that the shell will fill in, and that the command does not set itself."""
    unquoted = _QUOTED_OR_ESCAPED.sub(lambda found: "" if found[1] or found[0][0] == "\\" else found[0], command)
    assigned = {name for found in _ASSIGNED.findall(command) for name in " ".join(found).split()}
    return named_in(unquoted) - assigned


def read_unasked(exported: Sequence[str], programs: Sequence[str]) -> set[str]:
    """Those of the thread's own that these programs may read without the command naming them."""
    reads_any = not programs or not _READ_NO_VARIABLE.issuperset(programs)
    return {name for name in exported if reads_any or _STEER_ANY_PROGRAM.fullmatch(name)}
