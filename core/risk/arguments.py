"""A program's words, as that program reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from core.risk.words import Word

_NO_VALUE = Word("")
_FALSE = ("false", "0", "no", "none")


@dataclass(frozen=True)
class Syntax:
    """How a program reads its options. Some subcommands have their own."""

    takes: frozenset[str] = frozenset()  # These are followed by a value.
    flags: frozenset[str] = frozenset()  # These are known not to be.
    by_verb: Mapping[str, "Syntax"] = field(default_factory=dict)

    @classmethod
    def taking(cls, options: str) -> "Syntax":
        return cls(frozenset(options.split()))

    def extended(self, kind: str, words: Sequence[str]) -> "Syntax":
        if words[0].endswith(":"):
            verb = words[0].removesuffix(":")
            own = self.by_verb.get(verb, Syntax()).extended(kind, words[1:])
            return replace(self, by_verb={**self.by_verb, verb: own})
        if kind == "takes":
            return replace(self, takes=self.takes | set(words))
        return replace(self, flags=self.flags | {f"-{letter}" for letter in "".join(words).replace("-", "")})


NO_OPTIONS = Syntax()


class Arguments:
    """A program's arguments, sorted into options and operands."""

    def __init__(self, words: Sequence[Word], syntax: Syntax = NO_OPTIONS) -> None:
        self.words, self._syntax = words, syntax
        self.options: list[tuple[str, Word]] = []
        self.positions: list[int] = []  # Of the operands, in `words`.
        self.doubtful: set[int] = set()  # Operands that might be the value of the option before them.
        self._sure: set[str] = set()  # Options that can't be the value, or a part of the value, of another.
        index, options_ended, may_be_a_value = 0, False, False
        while index < len(words):
            text = words[index].text
            if options_ended or not text.startswith("-") or text == "-":
                if not self.positions:
                    self._syntax = syntax.by_verb.get(text, syntax)
                self.positions.append(index)
            elif text == "--":
                options_ended = True
            elif wanting := self._read_option(words[index], may_be_a_value):
                index += 1
                self.options.append((wanting, words[index] if index < len(words) else _NO_VALUE))
            elif "=" not in text:
                self.doubtful.add(index + 1)
            is_short = index + 1 in self.doubtful and not text.startswith("--")
            may_be_a_value = is_short and self.options[-1][0] not in self._syntax.flags | self._syntax.takes
            index += 1
        self.operands = [words[position] for position in self.positions]

    def _read_option(self, word: Word, may_be_a_value: bool) -> str | None:
        """Returns the option, if the next word is its value."""
        takes, (name, has_value, value) = self._syntax.takes, word.text.partition("=")
        name = next((whole for whole in takes if _abbreviates(name, [whole])), name) if name not in takes else name
        if name in takes and not has_value:
            return name
        self.options.append((name, word.replacing(value)))
        if name.startswith("--") or (name in takes and len(name) > 2):
            self._sure |= set() if value.lower() in _FALSE else {name}
            return None
        for end, letter in enumerate(word.text[1:40], 2):
            if f"-{letter}" in takes:
                if not word.text[end:]:
                    return f"-{letter}"
                self.options.append((f"-{letter}", word.replacing(word.text[end:])))
                break
            self.options.append((f"-{letter}", _NO_VALUE))
            self._sure |= set() if may_be_a_value else {f"-{letter}"}
            may_be_a_value |= f"-{letter}" not in self._syntax.flags
        return None

    def surely_has(self, *names: str) -> bool:
        """For an option that makes a command harmless. The `n` of `-enode_modules` is none."""
        is_undone = self.has(*(f"--no-{name[2:]}" for name in names if name.startswith("--")))
        return not is_undone and any(name in names or _abbreviates(name, names) for name in self._sure)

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
