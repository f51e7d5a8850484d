"""The files that a command would replace or remove, as patterns for the sandbox to look up."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from core.risk import paths
from core.risk.arguments import Arguments
from core.risk.table import Program
from core.risk.verdict import Finding
from core.risk.words import UNKNOWN, Word

_ANYTHING = "\0"  # Stands for a part that can't be known, until the pattern is made.
_FRESH = "/no/such/file"  # For a name that is made up on the spot.
_MAKES_A_NAME = re.compile(r"\$\(mktemp\b[^)]*\)|`mktemp\b[^`]*`")
_OWN_FOLDER = re.compile(r"\$\(dirname [^)]*(?:\$0|BASH_SOURCE)[^)]*\)")
_EXPANSION = re.compile(rf"\$(\w+)|\$\{{(\w+)\}}|{re.escape(UNKNOWN.text)}|\$\(.*\)|\$\{{.*?\}}|`.*`|\$.|\{{\}}")
_MOST_FOLDERS, _MOST_VALUES = 8, 50

Folders = tuple[str | None, ...]  # Patterns. None for one that can't be known.


@dataclass(frozen=True)
class Target:
    pattern: str
    follows_links: bool  # As writing does. Removing a link, or moving a file onto it, leaves its file alone.
    sources: tuple[str, ...] = ()  # If the target is a folder, these land in it.


@dataclass(frozen=True)
class Loss:
    finding: Finding  # Its reason says what is done, and the file's name is to follow.
    target: Target | None  # None if that can't be known beforehand.


class Places:
    """Where the command that is being read stands, and what its names come to there."""

    def __init__(self, folder: str, variables: Mapping[str, str]) -> None:
        self.here: Folders = (glob.escape(folder),)
        self.loops: Mapping[str, Sequence[Word]] = {}
        self._variables = variables

    def enter(self, folder: Word) -> None:
        self.here = (None,) if folder.text == "-" else tuple(self._patterns(folder))

    def also(self, others: Folders) -> Folders:
        """Since a `cd` may have failed, or have ended with its subshell."""
        both = tuple(dict.fromkeys([*self.here, *others]))
        return both if len(both) <= _MOST_FOLDERS else (None,)

    def targets(self, file: Word, follows_links: bool, sources: Sequence[Word] = ()) -> Iterator[Target | None]:
        inside = tuple(
            (pattern or "*") + "/." * source.text.endswith("/.")
            for source in sources
            for pattern in self._patterns(source, bare_means_any=True)
        )
        for pattern in self._patterns(file):
            if not (pattern and paths.is_regenerable(pattern)):
                yield Target(pattern, follows_links, inside) if pattern else None

    def _patterns(self, word: Word, bare_means_any: bool = False) -> list[str | None]:
        found: list[str | None] = []
        for text in self._readings(word):
            is_unknown = text.startswith(_ANYTHING) and ("/" in text or not text.strip(_ANYTHING))
            pattern = text.replace(_ANYTHING, "*")
            if is_unknown and not bare_means_any:
                found.append(None)
            elif pattern.startswith(("/", "~")):
                found.append(paths.resolve("/", pattern))
            else:
                found += [folder and paths.resolve(folder, pattern) for folder in self.here]
        return found

    def _readings(self, word: Word) -> list[str]:
        """One for each value of the innermost loop whose variable is in it."""
        names = [name for name in self.loops if word.varies and re.search(rf"\$\{{?{re.escape(name)}\b", word.text)]
        values = self.loops[names[-1]] if names else []
        if not values or len(values) > _MOST_VALUES:
            return [self._as_a_pattern(word, {})]
        return [self._as_a_pattern(word, {names[-1]: self._as_a_pattern(value, {})}) for value in values]

    def _as_a_pattern(self, word: Word, loop: Mapping[str, str]) -> str:
        def literal(text: str) -> str:
            return re.sub(r"\{[^{}]*(?:,|\.\.)[^{}]*\}", "*", text) if word.wild else glob.escape(text)

        def value(expansion: re.Match[str]) -> str:
            name = expansion[1] or expansion[2]
            if expansion[0] == "$$" or name == "RANDOM":
                return _FRESH
            known = None if name in self.loops else self._variables.get(name)
            return loop.get(name) or glob.escape(known or _ANYTHING)

        if not word.varies:
            return literal(word.text)
        text = _OWN_FOLDER.sub(".", _MAKES_A_NAME.sub(_FRESH, word.text[:4096]))
        pieces, position = [], 0
        for expansion in _EXPANSION.finditer(text):
            pieces += [literal(text[position : expansion.start()]), value(expansion)]
            position = expansion.end()
        return "".join(pieces) + literal(text[position:])


def replaced_by(name: str, program: Program, arguments: Arguments) -> list[tuple[Word, list[Word]]]:
    """Each file that a program of the table replaces. One that copies or moves has its sources beside it."""
    operands = arguments.operands
    if name == "git":
        return [(file, []) for file in _checked_out(arguments)]
    if name in ("tar", "bsdtar"):
        return [(file, []) for file in _archive_made(arguments)]
    if arguments.surely_has(*program.spares):
        return []
    files = arguments.select(program.replaces)
    if "last" not in program.replaces:
        return [(file, []) for file in files]
    sources = [word for word in operands if not any(word is file for file in files)]
    if name == "rsync":  # To it, a closing slash means the folder's content.
        sources = [word.replacing(f"{word.text}.") if word.text.endswith("/") else word for word in sources]
    return [(file, sources) for file in files if sources]


def _checked_out(arguments: Arguments) -> list[Word]:
    """A branch's name is no file, so it finds none."""
    verb, *rest = arguments.operands or [Word("")]
    only_unstages = arguments.has("-S", "--staged") and not arguments.has("-W", "--worktree")
    return rest if verb.text in ("checkout", "restore") and not only_unstages else []


def _archive_made(arguments: Arguments) -> list[Word]:
    if arguments.has("-c", "--create"):
        return arguments.values("-f", "--file")
    letters = arguments.operands[0].text if arguments.positions[:1] == [0] else ""  # As in `tar czf out.tgz`.
    return arguments.operands[1:2] if "c" in letters and "f" in letters else []
