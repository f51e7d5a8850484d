"""Says what kind of action a finding is. A 🔁 approves its card's kinds for the rest of the task."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from core.events import ActionKind
from core.risk.arguments import NO_OPTIONS, Arguments
from core.risk.table import Program, look_up
from core.risk.verdict import Finding
from core.risk.words import Word

_MAX_VERBS = 2
_MAX_LENGTH = 160  # A card must say all that its 🔁 covers.
_VERB = re.compile(r"[A-Za-z][\w:-]*")
_URL = re.compile(r"\w+://(?:[^/@]*@)?([^/?#]+)")
_REMOTE_PATH = re.compile(r"([\w.@-]+):")
_UNKNOWABLE = re.compile("can't be (?:read|parsed)|(?:name|subcommand) can't be known|to read beforehand")
# The values of these options say where or how a program acts, so another value makes another kind.
_TELLING_OPTIONS = (
    *("-n", "--namespace", "--context", "--kube-context", "--cluster", "--profile", "--region", "--project"),
    *("-h", "--host", "-R", "--repo", "-X", "--request", "--method"),
    *("--kubeconfig", "--server", "--url", "--endpoint-url", "--subscription"),
)
_OWN_TELLING_OPTIONS = {"ssh": ("-o", "-F", "-J", "-l", "-p"), "docker": ("-H",), "systemctl": ("-H", "-M")}
_TAKES_A_HOST_FIRST = ("ssh", "mosh", "autossh", "sftp", "ftp", "lftp", "telnet", "nc", "ncat", "netcat")
_TAKES_ADDRESSES = ("curl", "wget", "http", "https", "xh")


def kinds_of(concerns: Sequence[Finding]) -> tuple[ActionKind, ...]:
    """Returns none unless each concern has a kind, and a card has room for them all."""
    if not all(map(_has_a_kind, concerns)):
        return ()
    kinds = tuple(dict.fromkeys(ActionKind(command=_outline(finding), reason=finding.reason) for finding in concerns))
    commands = ", ".join(dict.fromkeys(kind.command for kind in kinds))
    return () if len(commands) > _MAX_LENGTH or re.search("[$`]", commands) else kinds


def _has_a_kind(finding: Finding) -> bool:
    """Code in another language has none, since nothing says where it acts."""
    if finding.is_always_asked or finding.may_run_elsewhere or _UNKNOWABLE.search(finding.reason):
        return False
    return bool(finding.path or finding.client or len(finding.words) > 1)


def _outline(finding: Finding) -> str:
    if finding.path or finding.client:  # Its reason names the file, or what the query does.
        return " ".join(finding.client)
    name, *words = finding.words
    _, program = look_up(name)
    arguments = Arguments([Word(word) for word in words], program.syntax if program else NO_OPTIONS)
    operands = [operand.text for operand in arguments.operands]
    options = sorted(_options(name, words))
    parts = [name, *_verbs(name, program, operands), *options, *_destinations(name, operands)]
    return " ".join(dict.fromkeys(parts))


def _verbs(name: str, program: Program | None, operands: list[str]) -> Iterator[str]:
    takes_verbs = any(rule.pattern.has_verb for rule in program.rules) if program else name not in ("rm", "find")
    for operand in operands[:_MAX_VERBS] if takes_verbs else ():
        if not _VERB.fullmatch(operand) and "$" not in operand:
            return
        yield operand


def _options(program: str, words: list[str]) -> Iterator[str]:
    telling = (*_TELLING_OPTIONS, *_OWN_TELLING_OPTIONS.get(program, ()))
    for word, next_word in pairwise([*words, ""]):
        name, _, value = word.partition("=")
        if name in telling:
            yield f"{name} {value or next_word}".strip()
        elif name.startswith("-"):
            yield name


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
