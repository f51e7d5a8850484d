"""Records what a command would do to files: which it reads, which it writes, and whose content would be lost."""

import re
from collections.abc import Sequence
from dataclasses import replace

from core.risk import overwrites, paths
from core.risk.addresses import ports_of_socket
from core.risk.arguments import Arguments
from core.risk.findings import Findings
from core.risk.invocation import Invocation
from core.risk.losses import Loss, Places
from core.risk.scripts import Files
from core.risk.table import Program
from core.risk.verdict import Finding
from core.risk.words import Word
from core.text.cutting import clip

_SCHEME_OR_REVISION = re.compile(r"^file://|^[\w~^/.-]+:(?!//)")  # A revision precedes the path in `HEAD:.env`.


class Disk:
    """Each method notes that the command would do something. None of them touches a real file."""

    def __init__(self, files: Files, places: Places, findings: Findings) -> None:
        self._files = files
        self._places = places
        self._findings = findings
        self._git_folders: list[str] = []  # `git -C` names these.
        self.losses: list[Loss] = []
        self.changed: dict[str, bool] = {}  # The value is true if the file's old content is replaced.

    @property
    def folders(self) -> list[str]:
        return self._git_folders + self._files.folders

    def enter(self, folder: Word) -> None:
        self._files.enter(folder)
        self._places.enter(folder)

    def read(self, call: Invocation, file: Word) -> None:
        path = file.text
        if path.startswith("@") or "=@" in path:  # curl names a file to upload in this way.
            path = path.rpartition("@")[2]
        path = _SCHEME_OR_REVISION.sub("", path)
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            reason = f"{clip(call.name, 60)} opens a raw connection to another host".strip()
            self._findings.add(Finding("risky", reason, call.argv, local_ports=ports_of_socket(file)))
        elif "://" not in path and any(map(paths.holds_credentials, self._files.possible_paths(path))):
            self._findings.add(Finding("risky", f"{clip(path, 80)} holds credentials", (*call.argv, path), path=path))

    def write(
        self, call: Invocation, file: Word, content: str | None = None, verb: str = "writes to", truncates: bool = False
    ) -> None:
        """`content` is the text that is added to the file, or None if that is unknown."""
        if _is_a_stream(file):
            return
        possible_paths = self._files.possible_paths(file.text)
        words = (*call.argv, file.text)
        reason = f"{call.name} {verb} {clip(file.text, 80)}".strip()
        if any(map(paths.is_system, possible_paths)):
            reason += ", which belongs to the system"
            sweeps = () if any(map(paths.starts_programs, possible_paths)) else self._places.sweeps([file])
            ports = ports_of_socket(file)
            self._findings.add(Finding("risky", reason, words, path=file.text, local_ports=ports, sweeps=sweeps))
        else:
            self._findings.add(Finding("write", reason, call.argv or words))
        self._files.note_write(file.text, content, truncates)
        self.changed = dict.fromkeys(possible_paths, False) | self.changed

    def overwrite(self, call: Invocation, file: Word, content: str | None = None) -> None:
        self.write(call, file, content, truncates=True)
        self._note_loss(call, file, "replaces", follows_links=True)

    def remove(self, call: Invocation, file: Word) -> None:
        self.write(call, file, content="", verb="removes")
        self._note_loss(call, file, "removes", follows_links=False)

    def note_losses(self, call: Invocation, program: Program, arguments: Arguments) -> None:
        """Notes the files that a program of the table replaces, reverts or moves."""
        folders_before = self._places.here
        if call.name == "git":
            for folder in arguments.values("-C"):
                self._git_folders += self._files.possible_paths(folder.text)
                self._places.enter(folder)
        verb = "removes" if call.name == "unlink" else "replaces"
        follows_links = call.name not in ("mv", "ln", "unlink")
        for file, sources in overwrites.replaced_by(call.name, program, arguments):
            self._note_loss(call, file, verb, follows_links, sources)
        finding = self._findings.with_origin(Finding("risky", f"{call.name} discards the changes to", call.argv))
        if call.name == "git":
            for path in overwrites.discarded_by_git(arguments):
                for target in self._places.targets(path, follows_links=False):
                    self.losses.append(Loss(finding, replace(target, only_tracked=True) if target else None))
        for file, destination in overwrites.moved_by(call.name, arguments):
            self.losses += [Loss(finding, target) for target in self._places.moves(file, destination)]
        self._places.here = folders_before

    def _note_loss(
        self, call: Invocation, file: Word, verb: str, follows_links: bool, sources: Sequence[Word] = ()
    ) -> None:
        if _is_a_stream(file):
            return
        finding = Finding("risky", f"{call.name or 'it'} {verb}", call.argv or (verb, file.text))
        finding = self._findings.with_origin(finding)
        self.losses += [Loss(finding, target) for target in self._places.targets(file, follows_links, sources)]
        if verb == "replaces":
            self.changed |= dict.fromkeys(self._files.possible_paths(file.text), True)


def _is_a_stream(file: Word) -> bool:
    return paths.is_stream(file.text) or file.text.startswith(">(")
