"""Sorts a program's arguments into options and operands, as that program would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from core.risk.words import Word

_NO_VALUE = Word("")
_FALSE_VALUES = ("false", "0", "no", "none")
_MAX_CLUSTER_LENGTH = 40


@dataclass(frozen=True)
class Syntax:
    """A syntax says which of a program's options take a value."""

    takes: frozenset[str] = frozenset()  # These options are followed by a value.
    flags: frozenset[str] = frozenset()  # These options are known to take none.
    by_verb: Mapping[str, "Syntax"] = field(default_factory=dict)  # Some subcommands have a syntax of their own.

    @classmethod
    def taking(cls, options: str) -> "Syntax":
        return cls(frozenset(options.split()))

    def extended(self, kind: str, words: Sequence[str]) -> "Syntax":
        """Returns this syntax with a `takes` or `flags` line of `rules.txt` added."""
        if words[0].endswith(":"):
            verb = words[0].removesuffix(":")
            verb_syntax = self.by_verb.get(verb, Syntax()).extended(kind, words[1:])
            return replace(self, by_verb={**self.by_verb, verb: verb_syntax})
        if kind == "takes":
            return replace(self, takes=self.takes | set(words))
        letters = "".join(words).replace("-", "")
        return replace(self, flags=self.flags | {f"-{letter}" for letter in letters})


NO_OPTIONS = Syntax()


class Arguments:
    def __init__(self, words: Sequence[Word], syntax: Syntax = NO_OPTIONS) -> None:
        self.options: list[tuple[str, Word]] = []
        self.operands: list[Word] = []
        self._words = words
        self._syntax = syntax
        self._operand_positions: list[int] = []
        self._possible_values: set[int] = set()  # The word at such a position may be the preceding option's value.
        self._certain_options: set[str] = set()  # None of these can be another option's value, or a part of one.
        self._read_words()

    def has(self, *names: str) -> bool:
        return any(_is_one_of(option, names) for option, _ in self.options)

    def surely_has(self, *names: str) -> bool:
        """Use this for an option that makes a command harmless. The `n` in `-enode_modules` does not count."""
        negations = [f"--no-{name[2:]}" for name in names if name.startswith("--")]
        return not self.has(*negations) and any(_is_one_of(option, names) for option in self._certain_options)

    def values(self, *names: str) -> list[Word]:
        return [value for option, value in self.options if option in names and value.text]

    def select(self, selectors: Sequence[str]) -> list[Word]:
        """Returns the words that a line of `rules.txt` selects with `all`, `first`, `last` or an option's name."""
        selected = []
        if "all" in selectors:
            selected += self.operands
        if "first" in selectors and not self.has("-e", "-f", "--regexp"):
            selected += self.operands[:1]
        if "last" in selectors and not self.has("-t", "--target-directory"):
            selected += self.operands[-1:]
        return selected + self.values(*selectors)

    def position_of(self, operand_index: int) -> int:
        """Returns the operand's position among all the words, or the number of words if there is no such operand."""
        if operand_index < len(self.operands):
            return self._operand_positions[operand_index]
        return len(self._words)

    def may_be_an_option_value(self, operand_index: int) -> bool:
        return self._operand_positions[operand_index] in self._possible_values

    def _read_words(self) -> None:
        options_ended = False
        follows_unknown_option = False
        words = enumerate(self._words)
        for position, word in words:
            may_be_a_value = follows_unknown_option
            follows_unknown_option = False
            if options_ended or word.text == "-" or not word.text.startswith("-"):
                self._add_operand(position, word)
            elif word.text == "--":
                options_ended = True
            elif option := self._read_option(word, may_be_a_value):
                _, value = next(words, (None, _NO_VALUE))
                self.options.append((option, value))
            elif "=" not in word.text:
                self._possible_values.add(position + 1)
                last_option, _ = self.options[-1]
                is_known = last_option in self._syntax.flags or last_option in self._syntax.takes
                follows_unknown_option = not is_known and not word.text.startswith("--")

    def _add_operand(self, position: int, word: Word) -> None:
        if not self.operands:
            self._syntax = self._syntax.by_verb.get(word.text, self._syntax)
        self.operands.append(word)
        self._operand_positions.append(position)

    def _read_option(self, word: Word, may_be_a_value: bool) -> str | None:
        """Returns the option's name if the next word is its value."""
        takes = self._syntax.takes
        name, equals_sign, value = word.text.partition("=")
        if name not in takes:
            name = next((full_name for full_name in takes if _abbreviates(name, full_name)), name)
        if name in takes and not equals_sign:
            return name
        self.options.append((name, word.with_text(value)))
        is_long = name.startswith("--") or (name in takes and len(name) > 2)
        if not is_long:
            return self._read_cluster(word, may_be_a_value)
        if value.lower() not in _FALSE_VALUES:
            self._certain_options.add(name)
        return None

    def _read_cluster(self, word: Word, may_be_a_value: bool) -> str | None:
        """Reads short options such as `-xvf`. Returns the last option's name if the next word is its value."""
        for end, letter in enumerate(word.text[1:_MAX_CLUSTER_LENGTH], 2):
            option = f"-{letter}"
            if option in self._syntax.takes:
                value = word.text[end:]
                if not value:
                    return option
                self.options.append((option, word.with_text(value)))
                break
            self.options.append((option, _NO_VALUE))
            if not may_be_a_value:
                self._certain_options.add(option)
            if option not in self._syntax.flags:
                may_be_a_value = True
        return None


def _is_one_of(option: str, names: Sequence[str]) -> bool:
    return option in names or any(_abbreviates(option, name) for name in names)


def _abbreviates(option: str, name: str) -> bool:
    """Tells whether `option` is the start of `name`, and lacks no more than the end of its last word."""
    return len(option) > 4 and name.startswith(option) and "-" not in name[len(option) :]
