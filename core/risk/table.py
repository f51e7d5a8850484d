"""Reads `rules.txt`, and matches a program's arguments against it. That file explains its own notation."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from core.risk.verdict import RANK, Risk
from core.risk.words import Word

_NO_VALUE = Word("")


class Arguments:
    """A program's arguments, sorted into options and operands."""

    def __init__(self, words: Sequence[Word], takes: frozenset[str] = frozenset()) -> None:
        self.words = words
        self.options: list[tuple[str, Word]] = []
        self.positions: list[int] = []  # Of the operands, in `words`.
        self.doubtful: set[int] = set()  # Operands that might be the value of the option before them.
        index, options_ended = 0, False
        while index < len(words):
            text = words[index].text
            if options_ended or not text.startswith("-") or text == "-":
                self.positions.append(index)
            elif text == "--":
                options_ended = True
            elif wanting := self._read_option(words[index], takes):
                index += 1
                self.options.append((wanting, words[index] if index < len(words) else _NO_VALUE))
            elif "=" not in text:
                self.doubtful.add(index + 1)
            index += 1
        self.operands = [words[position] for position in self.positions]

    def _read_option(self, word: Word, takes: frozenset[str]) -> str | None:
        """Returns the option, if the next word is its value."""
        name, has_value, value = word.text.partition("=")
        if name in takes and not has_value:
            return name
        self.options.append((name, word.replacing(value)))
        if name.startswith("--") or (name in takes and len(name) > 2):
            return None
        for end, letter in enumerate(word.text[1:40], 2):
            if f"-{letter}" in takes:
                if not word.text[end:]:
                    return f"-{letter}"
                self.options.append((f"-{letter}", word.replacing(word.text[end:])))
                break
            self.options.append((f"-{letter}", _NO_VALUE))
        return None

    def values(self, *names: str) -> list[Word]:
        return [value for name, value in self.options if name in names and value.text]

    def select(self, which: Sequence[str]) -> list[Word]:
        """As the `writes` and `ignores` lines name them."""
        return [
            *(self.operands if "all" in which else []),
            *(self.operands[:1] if "first" in which and not self.has("-e", "-f", "--regexp") else []),
            *(self.operands[-1:] if "last" in which and not self.has("-t", "--target-directory") else []),
            *self.values(*which),
        ]

    def has(self, *names: str) -> bool:
        return any(name in names or _abbreviates(name, names) for name, _ in self.options)


def _abbreviates(given: str, names: Sequence[str]) -> bool:
    return len(given) > 4 and any(name.startswith(given) and "-" not in name[len(given) :] for name in names)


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
    takes: frozenset[str] = frozenset()
    writes: list[str] = field(default_factory=list)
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
            if action == "takes":
                program.takes |= set(words)
            elif action == "is":
                program.traits.update(words)
            elif action in ("writes", "ignores"):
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
