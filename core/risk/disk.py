"""What a command would do to files: which it reads, which it writes, and whose content would be lost."""

import re
from collections.abc import Sequence
from dataclasses import replace

from core.risk import paths
from core.risk.arguments import Arguments
from core.risk.findings import Findings, words_of
from core.risk.losses import Loss, Places, discarded_by_git, moved_by, replaced_by
from core.risk.programs import Run
from core.risk.scripts import Files
from core.risk.table import Program
from core.risk.verdict import Finding
from core.risk.words import Word
from core.text.cutting import clip


class Disk:
    def __init__(self, files: Files, places: Places, findings: Findings) -> None:
        self._files, self._places, self._findings = files, places, findings
        self.losses: list[Loss] = []
        self.changed: dict[str, bool] = {}
        self._repositories: list[str] = []  # Those that `git -C` names.

    @property
    def folders(self) -> list[str]:
        return [*self._repositories, *self._files.folders]

    def reads(self, run: Run, file: Word) -> None:
        path = file.text.rpartition("@")[2] if "=@" in file.text or file.text.startswith("@") else file.text
        path = re.sub(r"^file://|^[\w~^/.-]+:(?!//)", "", path)  # As in `git show HEAD:.env`.
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            self._findings.note(run, "risky", "opens a raw connection to another host")
        elif "://" not in path and any(map(paths.holds_credentials, self._files.places(path))):
            self._findings.add(
                Finding("risky", f"{clip(path, 80)} holds credentials", (*words_of(run), path), path=path)
            )

    def enter(self, folder: Word) -> None:
        self._files.enter(folder)
        self._places.enter(folder)

    def replaces(self, run: Run, file: Word, content: str | None = None) -> None:
        self.writes(run, file, content, is_afresh=True)
        self._loses(run, file, "replaces", follows_links=True)

    def removes(self, run: Run, file: Word) -> None:
        self.writes(run, file, content="", verb="removes")
        self._loses(run, file, "removes", follows_links=False)

    def _loses(self, run: Run, file: Word, verb: str, follows_links: bool, sources: Sequence[Word] = ()) -> None:
        if paths.is_no_file(file.text) or file.text.startswith(">("):
            return
        finding = self._findings.placed(
            Finding("risky", f"{run.name or 'it'} {verb}", words_of(run) or (verb, file.text))
        )
        self.losses += [Loss(finding, target) for target in self._places.targets(file, follows_links, sources)]
        if verb == "replaces":
            self.changed |= dict.fromkeys(self._files.places(file.text), True)

    def writes(
        self, run: Run, file: Word, content: str | None = None, verb: str = "writes to", is_afresh: bool = False
    ) -> None:
        """`content` is what it adds to the file, if that is known."""
        if paths.is_no_file(file.text) or file.text.startswith(">("):
            return
        words, what = (*words_of(run), file.text), f"{run.name} {verb} {clip(file.text, 80)}".strip()
        if any(map(paths.is_system, self._files.places(file.text))):
            self._findings.add(Finding("risky", f"{what}, which belongs to the system", words, path=file.text))
        else:
            self._findings.add(Finding("write", what, words_of(run) or words))
        self._files.write(file.text, content, is_afresh)
        self.changed = dict.fromkeys(self._files.places(file.text), False) | self.changed

    def note_losses(self, run: Run, program: Program, arguments: Arguments) -> None:
        here = self._places.here
        for folder in arguments.values("-C") if run.name == "git" else ():
            self._repositories += self._files.places(folder.text)
            self._places.enter(folder)
        for file, sources in replaced_by(run.name, program, arguments):
            verb = "removes" if run.name == "unlink" else "replaces"
            self._loses(run, file, verb, follows_links=run.name not in ("mv", "ln", "unlink"), sources=sources)
        lost = self._findings.placed(Finding("risky", f"{run.name} discards the changes to", words_of(run)))
        for path in discarded_by_git(arguments) if run.name == "git" else ():
            targets = self._places.targets(path, follows_links=False)
            self.losses += [Loss(lost, target and replace(target, only_tracked=True)) for target in targets]
        for file, landing in moved_by(run.name, arguments):
            self.losses += [Loss(lost, target) for target in self._places.moves(file, landing)]
        self._places.here = here
