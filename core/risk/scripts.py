"""What is known of the sandbox's files at each point of a command, so that a script is judged by its content."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from core.risk import paths
from core.risk.words import Word

_MOST_FOLDERS = 16


@dataclass(frozen=True)
class File:
    kind: Literal["text", "program", "missing", "unreadable"]  # A program is a binary, or the system's own.
    text: str = ""


@dataclass(frozen=True)
class ShellContext:
    """What the sandbox says. A name with no slash is looked for on its PATH."""

    folder: str
    files: Mapping[str, File] = field(default_factory=dict)
    variables: Mapping[str, str] | None = None  # None where they can't be known, as in a program's own prompt.
    exported: Sequence[str] = ()  # The variables that the thread or the settings have set.
    gone_folder: str | None = None  # Where the thread was, if `folder` only stands in for that.


class Files:
    def __init__(self, surroundings: ShellContext | None) -> None:
        self._surroundings = surroundings
        self.wanted: set[str] = set()  # Ask the sandbox for these, and judge again.
        # A `cd` may be skipped, or end with its subshell, so every folder so far stays possible.
        self._folders = [surroundings.folder if surroundings else "."]
        self._is_lost = False
        self._written: dict[str, str] = {}  # By this command, with text that it shows.
        self._replaced: set[str] = set()  # Those of them that it began afresh.
        self._touched: set[str] = set()  # By this command, who knows how.
        self._may_have_arrived = False

    def enter(self, folder: Word) -> None:
        more = [paths.resolve(current, folder.text) for current in self._folders]
        self._is_lost |= not folder.is_certain or folder.text == "-" or len(self._folders) > _MOST_FOLDERS
        self._folders = list(dict.fromkeys(more + self._folders))[: 2 * _MOST_FOLDERS]

    @property
    def folders(self) -> list[str]:
        return self._folders

    def places(self, path: str) -> list[str]:
        """Likeliest first."""
        return list(dict.fromkeys(paths.resolve(folder, path) for folder in self._folders))

    def write(self, path: str, content: str | None, replaces: bool) -> None:
        name = posixpath.basename(path)
        if replaces and content and name not in self._written:
            self._replaced.add(name)
        if content is None:
            self._touched.add(name)
        elif content:
            self._written[name] = self._written.get(name, "") + content

    def change(self, mentioned: list[Word]) -> None:
        """A program ran that may have changed the files it names, and made any others."""
        self._may_have_arrived = True
        self._touched.update(posixpath.basename(word.text.rpartition("=")[2]) for word in mentioned)

    def contents(self, path: Word, on_path: bool = False) -> list[File]:
        """All that the file might be when it is run. Empty if there is no sandbox to ask."""
        name = posixpath.basename(path.text)
        if name in self._touched and not on_path:
            return [File("unreadable")]
        written = [File("text", self._written[name])] if name in self._written else []
        if not self._surroundings:
            return written
        if not path.is_certain or (self._is_lost and not on_path and not path.text.startswith(("/", "~"))):
            return [File("unreadable")]
        places = [path.text] if on_path else self.places(path.text)
        self.wanted.update(place for place in places if place not in self._surroundings.files)
        found = [self._surroundings.files.get(place, File("missing")) for place in places]
        present = [file for file in found if file.kind != "missing"]
        if written and present and name not in self._replaced:  # It may be added to what is there.
            written.append(File("text", present[0].text + written[0].text))
        if not present and not written and self._may_have_arrived and not on_path:
            return [File("unreadable")]
        return written + present
