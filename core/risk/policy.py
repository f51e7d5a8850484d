"""Which parts of a command a channel wants to be asked about."""

import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from core.risk.judge import Judgement
from core.risk.table import Arguments, Pattern, look_up
from core.risk.verdict import RANK, Finding
from core.risk.words import Word

_THRESHOLDS = {"write": RANK["write"], "risky": RANK["risky"], "never": len(RANK)}


def concerns(judgement: Judgement, ask: str, always_ask: Sequence[str], never_ask: Sequence[str]) -> list[Finding]:
    """Worst first. With none, the command needs no approval."""
    found = [
        finding
        for finding in judgement.findings
        if RANK[finding.risk] >= _THRESHOLDS[ask]
        and not any(_spells_out(rule, part) for rule in never_ask for part in (finding.words, *finding.inside))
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
    arguments = Arguments([Word(text) for text in run[1:]], known.takes if known else frozenset())
    is_that_program = any(fnmatchcase(run[0], each) for each in (name, name.rstrip("0123456789.")))
    return is_that_program and Pattern(rest).match(arguments) is not None


def _spells_out(rule: str, part: tuple[str, ...]) -> bool:
    """Strictly, word for word. A closing `...` allows more words."""
    *first, last = shlex.split(rule)
    wanted, given = (first, part[: len(first)]) if last == "..." else ([*first, last], part)
    return len(wanted) == len(given) and all(map(_is_word, wanted, given))


def _is_word(pattern: str, word: str) -> bool:
    could_be_anything = "$" in word or "`" in word or "{" in word or ".." in word.split("/")
    return word == pattern or (fnmatchcase(word, pattern) and not could_be_anything)
