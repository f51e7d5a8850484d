"""Applies a channel's `ask`, `always_ask` and `never_ask` settings to a judgement."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from core.risk.arguments import NO_OPTIONS, Arguments
from core.risk.judge import Judgement
from core.risk.languages import LANGUAGES, without_version
from core.risk.table import Pattern, Program, look_up
from core.risk.verdict import RANK, Finding
from core.risk.words import Word

_THRESHOLDS = {"write": RANK["write"], "risky": RANK["risky"], "outside": RANK["risky"], "never": len(RANK)}
# These options are dangerous in any program. The `danger` lines of rules.txt add each program's own.
_DANGEROUS_OPTIONS = (
    *("--cascade", "--delete", "--destroy", "--force", "--hard", "--mirror", "--no-preserve-root", "--no-verify"),
    *("--privileged", "--prune", "--purge", "--recursive", "--remove-source-files", "--remove-files"),
)


def concerns(judgement: Judgement, ask: str, always_ask: Sequence[str], never_ask: Sequence[str]) -> list[Finding]:
    """Returns the findings that need approval, worst first."""
    found = []
    for finding in judgement.findings:
        if RANK[finding.risk] >= _THRESHOLDS[ask] and not any(_exempts(rule, finding) for rule in never_ask):
            found.append(finding)
    lines = {finding.words: finding.line for finding in reversed(judgement.findings)}
    for rule in always_ask:
        for argv in judgement.runs:
            if argv and _matches_loosely(rule, argv):
                reason = f"this channel always asks about {rule}"
                line = lines.get(argv, "")
                found.append(Finding(judgement.verdict.risk, reason, argv, line=line, is_always_asked=True))
    return sorted(found, key=lambda finding: -RANK[finding.risk])


def _matches_loosely(rule: str, argv: tuple[str, ...]) -> bool:
    """Options may stand anywhere and more words may follow, because asking once too often does no harm."""
    path, _, pattern = rule.strip().partition(" ")
    name, program = look_up(path.rpartition("/")[2])
    if not (fnmatchcase(argv[0], name) or fnmatchcase(argv[0], without_version(name))):
        return False
    return Pattern(pattern).match(_arguments(program, argv[1:])) is not None


def _exempts(rule: str, finding: Finding) -> bool:
    """Matches a `never_ask` rule word for word. A closing `...` allows more words, unless they add a danger."""
    rule_words = shlex.split(rule)
    allows_more = rule_words[-1] == "..."
    if allows_more:
        rule_words.pop()
    if without_version(rule_words[0]) in LANGUAGES:  # A judgement calls python3.12 python.
        rule_words[0] = without_version(rule_words[0])
    own_argv = finding.words[:-1] if finding.path else finding.words
    for argv in (own_argv, *finding.inside):
        matched = argv[: len(rule_words)] if allows_more else argv
        if len(matched) != len(rule_words) or not all(map(_matches_word, rule_words, matched)):
            continue
        if finding.risk != "risky":
            return True
        # If a file or a script makes the command risky, the rule must name it. `python3 ...` names no script.
        if argv is own_argv:
            names_the_file = not finding.path or finding.path in " ".join(matched)
        else:
            names_the_file = len(rule_words) > 1 or argv[0] not in LANGUAGES
        if names_the_file and not _adds_a_danger(argv, rule_words):
            return True
    return False


def _matches_word(pattern: str, word: str) -> bool:
    could_be_anything = "$" in word or "`" in word or "{" in word or ".." in word.split("/")
    return word == pattern or (fnmatchcase(word, pattern) and not could_be_anything)


def _adds_a_danger(argv: tuple[str, ...], rule_words: list[str]) -> bool:
    """Tells whether the command has a dangerous word that the rule does not spell out."""
    added = [word for word in argv[1:] if word not in rule_words]
    if any(word.startswith(("$", "`")) for word in added):  # Such a word may expand to a dangerous option.
        return True
    if any(map(_is_dangerous_option, added)):
        return True
    if argv[0] == "rm":  # rm has a handler, and so no `danger` line.
        return any(re.match(r"-[a-zA-Z]*[rR]", word) for word in added)
    _, program = look_up(argv[0])
    if not program:
        return False
    given = _arguments(program, argv[1:])
    allowed = _arguments(program, rule_words[1:])
    return any(danger.match(given) is not None and danger.match(allowed) is None for danger in program.dangers)


def _is_dangerous_option(word: str) -> bool:
    """Also counts an abbreviation such as --del, and a variant such as --force-with-lease."""
    name = word.partition("=")[0]
    if len(name) <= 3:
        return False
    return name.startswith(("--force", "--delete")) or any(option.startswith(name) for option in _DANGEROUS_OPTIONS)


def _arguments(program: Program | None, words: Sequence[str]) -> Arguments:
    return Arguments([Word(text) for text in words], program.syntax if program else NO_OPTIONS)
