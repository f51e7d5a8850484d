"""Says what kind of action a finding is. A 🔁 approves its card's kinds for the rest of the task."""

import re
from collections.abc import Iterator, Sequence

from core.events import ActionKind
from core.risk.arguments import NO_OPTIONS, Arguments
from core.risk.effects import SENDS_DATA
from core.risk.table import Program, look_up
from core.risk.verdict import Finding
from core.risk.words import Word

_MAX_VERBS = 2
_MAX_LENGTH = 160  # A card must say all that its 🔁 covers.
_VERB = re.compile(r"[A-Za-z][\w:-]*")
_URL = re.compile(r"\w+://(?:[^/@]*@)?([^/?#]+)")
_REMOTE_PATH = re.compile(r"([\w.@-]+):")
_UNKNOWABLE = re.compile(f"can't be (?:read|parsed)|(?:name|subcommand) can't be known|to read beforehand|{SENDS_DATA}")
# The values of these options say where or how a program acts, so another value makes another kind.
_TELLING_OPTIONS = (
    *("-n", "--namespace", "--context", "--kube-context", "--cluster", "--profile", "--region", "--project"),
    *("-h", "--host", "-R", "--repo", "-X", "--request", "--method"),
)
_TAKES_A_HOST_FIRST = ("ssh", "mosh", "autossh", "sftp", "ftp", "lftp", "telnet", "nc", "ncat", "netcat")
_TAKES_ADDRESSES = ("curl", "wget", "http", "https", "xh")


def kinds_of(concerns: Sequence[Finding]) -> tuple[ActionKind, ...]:
    """Returns none unless each concern has a kind, and a card has room for them all."""
    if any(finding.is_always_asked or _UNKNOWABLE.search(finding.reason) for finding in concerns):
        return ()
    kinds = tuple(dict.fromkeys(ActionKind(command=_outline(finding), reason=finding.reason) for finding in concerns))
    commands = ", ".join(dict.fromkeys(kind.command for kind in kinds))
    return () if len(commands) > _MAX_LENGTH or re.search("[$`]", commands) else kinds


def _outline(finding: Finding) -> str:
    if finding.path or len(finding.words) < 2:  # Its reason names the file, or what the code does.
        return ""
    name, *words = finding.words
    _, program = look_up(name)
    arguments = Arguments([Word(word) for word in words], program.syntax if program else NO_OPTIONS)
    operands = [operand.text for operand in arguments.operands]
    options = sorted(_options(words, arguments))
    parts = [name, *_verbs(name, program, operands), *options, *_destinations(name, operands)]
    return " ".join(dict.fromkeys(parts))


def _verbs(name: str, program: Program | None, operands: list[str]) -> Iterator[str]:
    takes_verbs = any(rule.pattern.has_verb for rule in program.rules) if program else name not in ("rm", "find")
    for operand in operands[:_MAX_VERBS] if takes_verbs else ():
        if not _VERB.fullmatch(operand) and "$" not in operand:
            return
        yield operand


def _options(words: list[str], arguments: Arguments) -> Iterator[str]:
    values = {name: value.text for name, value in arguments.options if name in _TELLING_OPTIONS}
    for name in (word.partition("=")[0] for word in words if word.startswith("-")):
        yield f"{name} {values.get(name, '')}".strip()


def _destinations(name: str, operands: list[str]) -> Iterator[str]:
    if name in _TAKES_A_HOST_FIRST:
        yield from operands[:1]
    for operand in operands:
        is_refspec = name == "git" and "@" not in operand
        if found := _URL.match(operand) or (None if is_refspec else _REMOTE_PATH.match(operand)):
            yield found[1]
        elif name in _TAKES_ADDRESSES:
            yield operand.partition("/")[0]
        elif operand.startswith(("+", ":")):  # For git, these force a push or delete a branch.
            yield operand
