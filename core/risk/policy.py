"""Which parts of a command a channel wants to be asked about."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from core.risk.arguments import NO_OPTIONS, Arguments
from core.risk.judge import Judgement
from core.risk.programs import LANGUAGES
from core.risk.table import Pattern, Program, look_up
from core.risk.verdict import RANK, Finding
from core.risk.words import Word

_THRESHOLDS = {"write": RANK["write"], "risky": RANK["risky"], "never": len(RANK)}
# In whatever program. rules.txt has each one's own, as `danger` lines.
_DANGEROUS_OPTIONS = (
    *("--cascade", "--delete", "--destroy", "--force", "--hard", "--mirror", "--no-preserve-root", "--no-verify"),
    *("--privileged", "--prune", "--purge", "--recursive", "--remove-source-files", "--remove-files"),
)


def concerns(judgement: Judgement, ask: str, always_ask: Sequence[str], never_ask: Sequence[str]) -> list[Finding]:
    """Worst first. With none, the command needs no approval."""
    found = [
        finding
        for finding in judgement.findings
        if RANK[finding.risk] >= _THRESHOLDS[ask] and not any(_covers(rule, finding) for rule in never_ask)
    ]
    found += [
        Finding(judgement.verdict.risk, f"this channel always asks about {rule}", run)
        for rule in always_ask
        for run in judgement.runs
        if _resembles(rule, run)
    ]
    return sorted(found, key=lambda finding: -RANK[finding.risk])


def _resembles(rule: str, run: tuple[str, ...]) -> bool:
    """Loosely, since asking once too often does no harm: options may stand anywhere, and more may follow."""
    program, _, rest = rule.strip().partition(" ")
    name, known = look_up(program.rpartition("/")[2])
    is_that_program = any(fnmatchcase(run[0], each) for each in (name, name.rstrip("0123456789.")))
    return is_that_program and Pattern(rest).match(_arguments(known, run[1:])) is not None


def _covers(rule: str, finding: Finding) -> bool:
    """Strictly, word for word. A closing `...` allows more words, but none that adds a danger of its own."""
    *first, last = shlex.split(rule)
    wanted = first if last == "..." else [*first, last]
    if (family := wanted[0].rstrip("0123456789.")) in LANGUAGES:  # The judge knows python3.12 as python.
        wanted[0] = family
    own = finding.words[:-1] if finding.path else finding.words
    for part in (own, *finding.inside):
        spelt_out = part[: len(wanted)] if last == "..." else part
        if len(spelt_out) != len(wanted) or not all(map(_is_word, wanted, spelt_out)):
            continue
        if finding.risk != "risky":
            return True
        if part is own:
            names_its_file = not finding.path or finding.path in " ".join(spelt_out)
        else:  # `python3 ...` names no script.
            names_its_file = len(wanted) > 1 or part[0] not in LANGUAGES
        if names_its_file and not _adds_a_danger(part, wanted):
            return True
    return False


def _is_word(pattern: str, word: str) -> bool:
    could_be_anything = "$" in word or "`" in word or "{" in word or ".." in word.split("/")
    return word == pattern or (fnmatchcase(word, pattern) and not could_be_anything)


def _adds_a_danger(part: tuple[str, ...], wanted: list[str]) -> bool:
    added = [word for word in part[1:] if word not in wanted]
    if any(word.startswith(("$", "`")) or _is_dangerous_option(word) for word in added):  # The first may become one.
        return True
    if part[0] == "rm":  # It is not in the table.
        return any(re.match(r"-[a-zA-Z]*[rR]", word) for word in added)
    _, program = look_up(part[0])
    given, allowed = (_arguments(program, words[1:]) for words in (part, wanted))
    dangers = program.dangers if program else []
    return any(each.match(given) is not None and each.match(allowed) is None for each in dangers)


def _is_dangerous_option(word: str) -> bool:
    """Programs take a long option by its start, and have longer kinds of it, such as --force-with-lease."""
    name = word.partition("=")[0]
    return len(name) > 3 and (
        name.startswith(("--force", "--delete")) or any(each.startswith(name) for each in _DANGEROUS_OPTIONS)
    )


def _arguments(program: Program | None, words: Sequence[str]) -> Arguments:
    return Arguments([Word(text) for text in words], program.syntax if program else NO_OPTIONS)
