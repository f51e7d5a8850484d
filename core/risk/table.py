"""Reads `rules.txt`, and matches a program's arguments against it. That file explains its own notation."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from core.risk.arguments import NO_OPTIONS, Arguments, Syntax
from core.risk.languages import without_version
from core.risk.verdict import RANK, Risk

# An entry is a section's heading, or a line with its indented continuation lines.
_ENTRY = re.compile(r"^\[[^]]*\]|^\w.*(?:\n +\S.*)*", re.MULTILINE)
_MAX_OPERANDS_TRIED = 8


@dataclass(frozen=True)
class _OptionTerm:
    names: list[str]
    values: str  # These are globs with `|` between them. With none, any value matches.

    @classmethod
    def parse(cls, term: str) -> "_OptionTerm":
        names, _, values = term.partition("=")
        return cls(names.split("|"), values)

    def matches(self, arguments: Arguments) -> bool:
        if not self.values:
            return arguments.has(*self.names)
        return any(_glob(self.values).match(value.text.lower()) for value in arguments.values(*self.names))


class Pattern:
    def __init__(self, text: str) -> None:
        terms = text.split()
        self._option_terms = [_OptionTerm.parse(term) for term in terms if term.startswith("-")]
        self._operand_terms = [term for term in terms if not term.startswith("-")]
        self.options = [name for term in self._option_terms for name in term.names]
        self.has_verb = bool(self._operand_terms) and self._operand_terms[0] not in ("$", "*", "...")

    def match(self, arguments: Arguments) -> int | None:
        """Returns the fewest operands with which the pattern matches, or None if it does not match."""
        if not all(term.matches(arguments) for term in self._option_terms):
            return None
        positions = {0}
        for term in self._operand_terms:
            positions = {end for start in positions for end in _ends_of_term(term, start, arguments)}
            if not positions:
                return None
        return min(positions)

    def is_beyond_doubt(self, arguments: Arguments) -> bool:
        """Tells whether each option that matched is surely an option, and not another option's value."""
        return all(arguments.surely_has(*term.names) for term in self._option_terms if not term.values)


def _ends_of_term(term: str, start: int, arguments: Arguments) -> Iterator[int]:
    """Yields each operand index at which a term that starts at `start` can end."""
    count = len(arguments.operands)
    if term == "...":
        yield from range(start, count + 1)
    elif term == "$":
        if start == count:
            yield start
    else:
        for index in range(start, min(count, start + _MAX_OPERANDS_TRIED)):
            if _glob(term).match(arguments.operands[index].text):
                yield index + 1
            if not arguments.may_be_an_option_value(index):  # Only an option's value may be skipped.
                break


@cache
def _glob(alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, alternatives.split("|"))))


@dataclass(frozen=True)
class Rule:
    action: str  # This is the first word of its line.
    pattern: Pattern
    reason: str

    @property
    def risk(self) -> Risk | None:
        if self.action in ("inside", "sweeps", "discards"):
            return "risky"
        return self.action if self.action in RANK else None


@dataclass
class Program:
    """This holds all the lines of `rules.txt` that apply to one program."""

    rules: list[Rule] = field(default_factory=list)
    syntax: Syntax = NO_OPTIONS
    dangers: list[Pattern] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    spares: list[str] = field(default_factory=list)
    ignores: list[str] = field(default_factory=list)
    traits: set[str] = field(default_factory=set)


@cache
def programs() -> dict[str, Program]:
    table: dict[str, Program] = defaultdict(Program)
    names: list[str] = []
    text = files(__package__).joinpath("rules.txt").read_text("utf-8")
    for entry in _ENTRY.findall(text):
        if entry.startswith("["):
            names = entry[1:-1].split()
            continue
        terms, _, reason = re.sub(r"\|\n +", "|", entry).partition(" : ")
        action, *words = terms.split()
        rule = Rule(action, Pattern(" ".join(words)), " ".join(reason.split()))
        for name in names:
            program = table[name]
            if action in ("takes", "flags"):
                program.syntax = program.syntax.extended(action, words)
            elif action == "danger":
                program.dangers.append(rule.pattern)
            elif action == "is":
                program.traits.update(words)
            elif action in ("writes", "replaces", "spares", "ignores"):
                getattr(program, action).extend(words)
            elif action in (*RANK, "inside", "sweeps", "discards", "runs", "evals"):
                program.rules.append(rule)
            else:
                raise ValueError(f"rules.txt: {entry}")
    return dict(table)


def look_up(name: str) -> tuple[str, Program | None]:
    """Returns the table's name and entry for a program. It finds python3.11 as python, and mkfs.ext4 as mkfs."""
    candidates = [name, without_version(name)]
    if name.startswith("mkfs."):
        candidates.append("mkfs")
    for candidate in candidates:
        if candidate in programs():
            return candidate, programs()[candidate]
    return name, None
