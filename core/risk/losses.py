"""Turns the files that a command would replace or remove into glob patterns, for the sandbox to look up."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from core.risk import paths
from core.risk.scripts import ShellContext
from core.risk.verdict import Finding, Sweep
from core.risk.words import Word

_UNKNOWN_PART = "\0"  # This stands for a part of a path that can't be known, until the pattern is made.
_DATE_MARK = "\1"  # Two of these enclose a format of `date`, which the host fills in by its own clock.
_NEW_NAME = "/no/such/file"  # This stands for a name that the command makes up, so no file has it yet.
_MKTEMP = re.compile(r"\$\(mktemp\b[^)]*\)|`mktemp\b[^`]*`")
_OWN_FOLDER = re.compile(r"\$\(pwd\)|\$\(dirname [^)]*(?:\$0|BASH_SOURCE)[^)]*\)")
_EXPANSION = re.compile(
    r"""\$(?P<name>\w+) | \$\{(?P<braced>\w+)(?::?-(?P<default>[^}]*))?\}
      | \$\(date\ ["']?\+["']?(?P<date>[\w%.:-]+)["']?\)
      | \$\(.*\) | \$\{.*?\} | `.*` | \$. | \{\}""",
    re.VERBOSE,
)
_BRACE_EXPANSION = re.compile(r"\{[^{}]*(?:,|\.\.)[^{}]*\}")
_NEVER_COPIED = re.compile(r"^/(?:dev|proc|sys)(?:/|$)|(?:^|/)\.git(?:/|$)")
_MAX_FOLDERS = 8
_MAX_LOOP_VALUES = 50
_MAX_PATH_LENGTH = 4096

Folders = tuple[str | None, ...]  # Each is a glob pattern, or None for a folder that can't be known.


@dataclass(frozen=True)
class Target:
    pattern: str
    # Writing to a link changes the file behind it. Removing a link, or moving a file onto it, does not.
    follows_links: bool
    # If the target is a folder, these files land in it.
    sources: tuple[str, ...] = ()
    # The target stands only for the files at or under it that git tracks.
    only_tracked: bool = False
    # A move loses nothing yet, but the file is as valuable in its new place as it was in the old.
    moves_to: str | None = None


@dataclass(frozen=True)
class Loss:
    finding: Finding  # Its reason says what is done. The gate adds the file's name.
    target: Target | None  # This is None if the file can't be known beforehand.


class Places:
    """Tracks the folders that the current command may run in, and resolves the command's paths there."""

    def __init__(self, context: ShellContext) -> None:
        self.here: Folders = (glob.escape(context.folder),)
        self.loops: Mapping[str, Sequence[Word]] = {}
        self._variables = {**(context.variables or {}), **dict.fromkeys(context.arrays, _UNKNOWN_PART)}

    def enter(self, folder: Word) -> None:
        self.here = (None,) if folder.text == "-" else tuple(self._resolve(folder))

    def here_or(self, others: Folders) -> Folders:
        """Returns both sets of folders, because a `cd` may have failed or ended with its subshell."""
        both = tuple(dict.fromkeys(self.here + others))
        return both if len(both) <= _MAX_FOLDERS else (None,)

    def targets(self, file: Word, follows_links: bool, sources: Sequence[Word] = ()) -> Iterator[Target | None]:
        """Yields None for a file that can't be known, and nothing for a file that a build can make again."""
        source_patterns = tuple(pattern for source in sources for pattern in self._resolve_source(source))
        for pattern in self._resolve(file):
            if not pattern:
                yield None
            elif not paths.is_regenerable(pattern):
                yield Target(pattern, follows_links, source_patterns)

    def sweeps(self, files: Sequence[Word], is_work_tree: bool = False) -> tuple[Sweep, ...]:
        """Returns none unless every file is known. Braces could name hidden files, which a glob passes over."""
        if any(file.varies or (file.wild and "{" in file.text) for file in files):
            return ()
        patterns = [pattern for file in files for pattern in self._resolve(file)]
        sweeps = [Sweep(pattern, is_work_tree) for pattern in patterns if pattern and not _NEVER_COPIED.search(pattern)]
        return tuple(sweeps) if len(sweeps) == len(patterns) else ()

    def moves(self, file: Word, destination: Word) -> Iterator[Target]:
        for old_path, new_path in zip(self._resolve(file), self._resolve(destination), strict=False):
            if old_path and new_path:
                yield Target(old_path, follows_links=False, moves_to=new_path)

    def _resolve_source(self, source: Word) -> list[str]:
        suffix = "/." if source.text.endswith("/.") else ""  # This copies a folder's content, and resolving drops it.
        return [(pattern or "*") + suffix for pattern in self._resolve(source, unknown_matches_all=True)]

    def _resolve(self, word: Word, unknown_matches_all: bool = False) -> list[str | None]:
        """Returns a pattern for each place that the word may name, or None where the place can't be known."""
        patterns: list[str | None] = []
        for text in self._expand_loop(word):
            is_unknown = text.startswith(_UNKNOWN_PART) and ("/" in text or not text.strip(_UNKNOWN_PART))
            pattern = text.replace(_UNKNOWN_PART, "*")
            if is_unknown and not unknown_matches_all:
                patterns.append(None)
            elif pattern.startswith(("/", "~")):
                patterns.append(paths.resolve("/", pattern))
            else:
                patterns += [paths.resolve(folder, pattern) if folder else folder for folder in self.here]
        return patterns

    def _expand_loop(self, word: Word) -> list[str]:
        """Expands the word once for each value of the innermost loop whose variable it uses."""
        names = [name for name in self.loops if word.varies and re.search(rf"\$\{{?{re.escape(name)}\b", word.text)]
        values = self.loops[names[-1]] if names else []
        if not values or len(values) > _MAX_LOOP_VALUES:
            return [self._expand(word, {})]
        return [self._expand(word, {names[-1]: self._expand(value, {})}) for value in values]

    def _expand(self, word: Word, loop_values: Mapping[str, str]) -> str:
        """Returns the word as a glob pattern, with its variables and substitutions filled in."""
        if not word.varies:
            return _as_glob(word.text, word.wild)
        text = _MKTEMP.sub(_NEW_NAME, word.text[:_MAX_PATH_LENGTH])
        text = _OWN_FOLDER.sub(".", text)
        pieces = []
        position = 0
        for expansion in _EXPANSION.finditer(text):
            pieces.append(_as_glob(text[position : expansion.start()], word.wild))
            pieces.append(self._value_of(expansion, loop_values))
            position = expansion.end()
        pieces.append(_as_glob(text[position:], word.wild))
        return "".join(pieces)

    def _value_of(self, expansion: re.Match[str], loop_values: Mapping[str, str]) -> str:
        name = expansion["name"] or expansion["braced"]
        if expansion[0] == "$$" or name == "RANDOM":
            return _NEW_NAME
        if expansion["date"]:
            return _DATE_MARK + expansion["date"] + _DATE_MARK
        if name in self.loops:
            return loop_values.get(name) or _UNKNOWN_PART
        if value := self._variables.get(name):
            return glob.escape(value)
        default = expansion["default"]
        return glob.escape(default) if default and "$" not in default else _UNKNOWN_PART


def _as_glob(text: str, is_wild: bool) -> str:
    return _BRACE_EXPANSION.sub("*", text) if is_wild else glob.escape(text)
