"""Tracks what is known of the sandbox's files at each point of a command, so that a script is judged by its content."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from core.risk import paths
from core.risk.words import Word

_MAX_FOLDERS = 16


@dataclass(frozen=True)
class File:
    kind: Literal["text", "program", "missing", "unreadable"]  # A program is a binary, or belongs to the system.
    text: str = ""


@dataclass(frozen=True)
class ShellContext:
    """The sandbox reports this about the shell in which a command would run."""

    folder: str
    # The sandbox looks for a name with no slash on its PATH.
    files: Mapping[str, File] = field(default_factory=dict)
    # This is None where the variables can't be known, as at a program's own prompt.
    variables: Mapping[str, str] | None = None
    # The thread or the settings have set these variables.
    exported: Sequence[str] = ()
    # If the thread's folder no longer exists, this names it, and `folder` only stands in for it.
    gone_folder: str | None = None
    # The thread or the account's profile has defined these. Each function is whole, as `declare -f` prints it.
    functions: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    arrays: Mapping[str, str] = field(default_factory=dict)
    # This changes whenever any of the above does, apart from the files.
    stamp: str | None = None


class Files:
    def __init__(self, context: ShellContext | None) -> None:
        self.wanted: set[str] = set()  # Ask the sandbox for these files, and judge again.
        # A `cd` may be skipped or end with its subshell, so every folder so far stays possible.
        self.folders = [context.folder if context else "."]
        self._context = context
        self._is_folder_unknown = False
        self._known_writes: dict[str, str] = {}  # The command has written this text to a file of this name.
        self._truncated: set[str] = set()  # The command emptied these files before it wrote known text to them.
        self._unknown_writes: set[str] = set()  # The command has changed these files in an unknown way.
        self._may_have_new_files = False

    def enter(self, folder: Word) -> None:
        if not folder.is_certain or folder.text == "-" or len(self.folders) > _MAX_FOLDERS:
            self._is_folder_unknown = True
        folders = self.possible_paths(folder.text) + self.folders
        self.folders = list(dict.fromkeys(folders))[: 2 * _MAX_FOLDERS]

    def possible_paths(self, path: str) -> list[str]:
        """Resolves the path in each possible folder. The likeliest result comes first."""
        return list(dict.fromkeys(paths.resolve(folder, path) for folder in self.folders))

    def note_write(self, path: str, content: str | None, truncates: bool) -> None:
        name = posixpath.basename(path)
        if content is None:
            self._unknown_writes.add(name)
        elif content:
            if truncates and name not in self._known_writes:
                self._truncated.add(name)
            self._known_writes[name] = self._known_writes.get(name, "") + content

    def note_unknown_change(self, arguments: list[Word]) -> None:
        """Notes that a program may have changed the files in its arguments, and may have made any others."""
        self._may_have_new_files = True
        self._unknown_writes.update(posixpath.basename(word.text.rpartition("=")[2]) for word in arguments)

    def has_known_write(self, path: Word) -> bool:
        return posixpath.basename(path.text) in self._known_writes

    def possible_contents(self, path: Word, on_path: bool = False) -> list[File]:
        """Returns everything that the file might be when it runs. With no sandbox, only known writes count."""
        name = posixpath.basename(path.text)
        if name in self._unknown_writes and not on_path:
            return [File("unreadable")]
        written = [File("text", self._known_writes[name])] if name in self._known_writes else []
        if not self._context:
            return written
        is_relative = not on_path and not path.text.startswith(("/", "~"))
        if not path.is_certain or (is_relative and self._is_folder_unknown):
            return [File("unreadable")]
        existing = self._look_up([path.text] if on_path else self.possible_paths(path.text), self._context)
        if written and existing and name not in self._truncated:  # The text may be appended to the existing file.
            written.append(File("text", existing[0].text + written[0].text))
        if not written and not existing and self._may_have_new_files and not on_path:
            return [File("unreadable")]
        return written + existing

    def _look_up(self, candidates: list[str], context: ShellContext) -> list[File]:
        """Returns the files that exist, and adds those that the sandbox has not yet reported to `wanted`."""
        existing = []
        for path in candidates:
            if path not in context.files:
                self.wanted.add(path)
            elif context.files[path].kind != "missing":
                existing.append(context.files[path])
        return existing
