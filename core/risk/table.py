"""Reads `rules.txt`, and matches a program's arguments against it. That file explains its own notation."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from core.risk.arguments import NO_OPTIONS, Arguments, Syntax
from core.risk.verdict import RANK, Risk


class Pattern:
    def __init__(self, text: str) -> None:
        terms = text.split()
        self._options = [term.partition("=") for term in terms if term.startswith("-")]
        self._operands = [term for term in terms if not term.startswith("-")]
        self.options = [name for names, _, _ in self._options for name in names.split("|")]
        self.has_verb = any(term not in ("$", "*", "...") for term in self._operands[:1])

    def match(self, arguments: Arguments) -> int | None:
        """How many operands it took, if it matches."""
        for names, _, values in self._options:
            given = arguments.values(*names.split("|"))
            if not (
                any(_glob(values).match(v.text.lower()) for v in given) if values else arguments.has(*names.split("|"))
            ):
                return None
        taken = {0}
        for term in self._operands:
            taken = {after for before in taken for after in _advance(term, before, arguments)}
            if not taken:
                return None
        return min(taken)

    def is_beyond_doubt(self, arguments: Arguments) -> bool:
        return all(arguments.surely_has(*names.split("|")) for names, _, values in self._options if not values)


def _advance(term: str, index: int, arguments: Arguments) -> Iterator[int]:
    count = len(arguments.operands)
    if term == "...":
        yield from range(index, count + 1)
    elif term == "$":
        yield from [index] if index == count else []
    else:
        for candidate in range(index, min(count, index + 8)):
            if _glob(term).match(arguments.operands[candidate].text):
                yield candidate + 1
            if arguments.positions[candidate] not in arguments.doubtful:
                break


@cache
def _glob(alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, alternatives.split("|"))))


@dataclass(frozen=True)
class Rule:
    action: str  # A class, `runs` or `evals`.
    pattern: Pattern
    reason: str

    @property
    def risk(self) -> Risk | None:
        return self.action if self.action in RANK else None


@dataclass
class Program:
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
    for entry in re.findall(r"^\[[^]]*\]|^\w.*(?:\n +\S.*)*", text, re.MULTILINE):
        if entry.startswith("["):
            names = entry[1:-1].split()
            continue
        terms, _, reason = re.sub(r"\|\n +", "|", entry).partition(" : ")
        action, *words = terms.split()
        rule = Rule(action, Pattern(" ".join(words)), " ".join(reason.split()))
        for program in (table[name] for name in names):
            if action in ("takes", "flags"):
                program.syntax = program.syntax.extended(action, words)
            elif action == "danger":
                program.dangers.append(rule.pattern)
            elif action == "is":
                program.traits.update(words)
            elif action in ("writes", "replaces", "spares", "ignores"):
                getattr(program, action).extend(words)
            elif action in (*RANK, "runs", "evals"):
                program.rules.append(rule)
            else:
                raise ValueError(f"rules.txt: {entry}")
    return dict(table)


def look_up(name: str) -> tuple[str, Program | None]:
    """Also by the family's name: `python` for python3.11, and `mkfs` for mkfs.ext4."""
    for candidate in (name, name.rstrip("0123456789."), "mkfs" if name.startswith("mkfs.") else name):
        if candidate in programs():
            return candidate, programs()[candidate]
    return name, None
