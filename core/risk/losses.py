"""The files that a command would replace or remove, as patterns for the sandbox to look up."""

import glob
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from core.risk import paths
from core.risk.arguments import Arguments
from core.risk.table import Program
from core.risk.verdict import Finding
from core.risk.words import Word

_ANYTHING = "\0"  # Stands for a part that can't be known, until the pattern is made.
_DATE = "\1"  # Around a format of `date`, which the host fills in by its own clock.
_FRESH = "/no/such/file"  # For a name that is made up on the spot.
_MAKES_A_NAME = re.compile(r"\$\(mktemp\b[^)]*\)|`mktemp\b[^`]*`")
_OWN_FOLDER = re.compile(r"\$\(pwd\)|\$\(dirname [^)]*(?:\$0|BASH_SOURCE)[^)]*\)")
_EXPANSION = re.compile(
    r"""\$(?P<name>\w+) | \$\{(?P<braced>\w+)(?::?-(?P<default>[^}]*))?\}
      | \$\(date\ ["']?\+["']?(?P<date>[\w%.:-]+)["']?\)
      | \$\(.*\) | \$\{.*?\} | `.*` | \$. | \{\}""",
    re.VERBOSE,
)
_BRACES = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")
_SUFFIXES = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz"}
_MOST_FOLDERS, _MOST_VALUES = 8, 50

Folders = tuple[str | None, ...]  # Patterns. None for one that can't be known.


@dataclass(frozen=True)
class Target:
    pattern: str
    follows_links: bool  # As writing does. Removing a link, or moving a file onto it, leaves its file alone.
    sources: tuple[str, ...] = ()  # If the target is a folder, these land in it.
    only_tracked: bool = False  # It stands for the files at or under it that git tracks.
    moves_to: str | None = None  # Then nothing is lost yet, but what lands there is as precious as it was.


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

    def moves(self, file: Word, to: Word) -> Iterator[Target]:
        for source, landing in zip(self._patterns(file), self._patterns(to), strict=False):
            if source and landing:
                yield Target(source, follows_links=False, moves_to=landing)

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
            name = expansion["name"] or expansion["braced"]
            if expansion[0] == "$$" or name == "RANDOM":
                return _FRESH
            if expansion["date"]:
                return f"{_DATE}{expansion['date']}{_DATE}"
            default = expansion["default"] if "$" not in (expansion["default"] or "") else None
            known = None if name in self.loops else self._variables.get(name) or default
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
    if arguments.surely_has(*program.spares):
        return []
    if "last" in program.replaces:
        return _copied(name, arguments)
    others = _BY_PROGRAM[name](arguments) if name in _BY_PROGRAM else []
    return [(file, []) for file in (*arguments.select(program.replaces), *others)]


def moved_by(name: str, arguments: Arguments) -> list[tuple[Word, Word]]:
    """Each file that it takes away, and where that goes."""
    if name == "mv":
        return [(source, landing) for landing, sources in _copied(name, arguments) for source in sources]
    if name in _SUFFIXES and not arguments.has("-k", "--keep", "-c", "--stdout", "-d", "--decompress"):
        return [(file, file.replacing(file.text + _SUFFIXES[name])) for file in arguments.operands]
    return []


def discarded_by_git(arguments: Arguments) -> list[Word]:
    """The paths whose uncommitted changes go. A branch's name is no path, so it finds no file."""
    verb, *rest = arguments.operands or [Word("")]
    only_unstages = arguments.has("-S", "--staged", "--cached") and not arguments.has("-W", "--worktree")
    discards = verb.text in ("checkout", "restore") or (verb.text == "rm" and arguments.has("-f", "--force"))
    return rest if discards and not only_unstages else []


def _copied(name: str, arguments: Arguments) -> list[tuple[Word, list[Word]]]:
    operands = [each for word in arguments.operands for each in _without_braces(word)]
    folders = arguments.values("-t", "--target-directory")
    landings, sources = (folders, operands) if folders else (operands[-1:], operands[:-1])
    takes_content = arguments.has("-T", "--no-target-directory") and name != "rsync"
    sources = [
        word.replacing(f"{word.text.rstrip('/')}/.")
        if takes_content or (name == "rsync" and word.text.endswith("/"))  # To rsync, that means the content.
        else word
        for word in sources
    ]
    return [(landing, sources) for landing in landings if sources]


def _without_braces(word: Word) -> list[Word]:
    """As in `cp a{.bak,}`, which has two operands."""
    if not (found := word.wild and _BRACES.fullmatch(word.text)):
        return [word]
    return [word.replacing(found[1] + choice + found[3]) for choice in found[2].split(",")]


def _archive_made(arguments: Arguments) -> list[Word]:
    if arguments.has("-c", "--create"):
        return arguments.values("-f", "--file")
    letters = arguments.operands[0].text if arguments.positions[:1] == [0] else ""  # As in `tar czf out.tgz`.
    return arguments.operands[1:2] if "c" in letters and "f" in letters else []


def _unpacked_by_force(arguments: Arguments) -> list[Word]:
    is_forced = arguments.has("-f", "--force") and not arguments.has("-c", "--stdout")
    return [file.replacing(file.text.rpartition(".")[0]) for file in arguments.operands if is_forced]


def _downloaded(arguments: Arguments) -> list[Word]:
    names = [url.replacing(url.text.partition("?")[0].rpartition("/")[2]) for url in arguments.operands]
    return [name for name in names if name.text and arguments.has("-O", "--remote-name")]


_BY_PROGRAM: dict[str, Callable[[Arguments], list[Word]]] = {
    **dict.fromkeys(("tar", "bsdtar"), _archive_made),
    **dict.fromkeys(("gunzip", "bunzip2", "unxz"), _unpacked_by_force),
    "curl": _downloaded,
    "uniq": lambda arguments: arguments.operands[1:2],
    "yq": lambda arguments: arguments.operands[1:] if arguments.has("-i", "--inplace", "--in-place") else [],
}
