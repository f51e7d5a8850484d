"""All that decides what an action does besides its text. A card shows it, and an approval covers it."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from core.ports.sandbox import Sandbox
from core.risk import variables
from core.risk.judge import Judgement
from core.risk.locations import Repository
from core.risk.scripts import File, ShellContext
from core.risk.submission import Submission
from core.text.masking.names import is_secret_variable

_VERSION = "2:"  # Stored cards hold these fingerprints, so what goes into one must never change.
_MOST_FOLDERS, _MOST_PATHS, _MOST_GUESSED_FILES = 3, 200, 10
_GIT_PROGRAMS = ("git", "gh", "glab", "hub")


@dataclass(frozen=True)
class Scene:
    text: str
    sandbox: str
    folder: str = ""
    scripts: Mapping[str, File] = field(default_factory=dict)
    real_paths: Mapping[str, str] = field(default_factory=dict)
    repositories: Sequence[Repository] = ()
    runs_git: bool = False
    values: Mapping[str, str | None] = field(default_factory=dict)  # Of the variables that it may read.
    named: frozenset[str] = frozenset()  # Those that it asks the shell for.
    files_at_risk: Sequence[str] = ()

    @property
    def fingerprint(self) -> str:
        # A new commit changes what a push sends, but nothing that another program does.
        repositories = [
            [each.root, each.branch, *([each.commit, dict(each.remotes), self._refs(each)] if self.runs_git else [])]
            for each in self.repositories
        ]
        scripts = {path: [file.kind, file.text] for path, file in self.scripts.items() if file.kind != "missing"}
        values = {name: value for name, value in self.values.items() if value is not None}
        covered = [
            self.text,
            self.sandbox,
            self.folder,
            scripts,
            self.real_paths,
            repositories,
            values,
            self.files_at_risk,
        ]
        return _VERSION + hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()

    def matches(self, fingerprint: str) -> bool:
        return (
            fingerprint == self.fingerprint if fingerprint.startswith(_VERSION) else fingerprint in self._first_kind()
        )

    @property
    def repository_lines(self) -> tuple[str, ...]:
        return tuple(map(self._described, self.repositories))

    @property
    def variable_lines(self) -> tuple[str, ...]:
        """Those that it names come first. A secret that it does not name is left out, and the rest want masking."""
        lines = []
        for name, value in sorted(self.values.items(), key=lambda pair: (pair[0] not in self.named, pair[0])):
            if value is None and name in self.named:
                lines.append(f"{name} is not set")
            elif value is not None and (name in self.named or not is_secret_variable(name)):
                lines.append(f"{name}={value}")
        return tuple(lines)

    def _refs(self, repository: Repository) -> dict[str, str]:
        """The branches and tags that it names."""
        words = set(re.split(r"""[\s:+"']|refs/(?:heads|tags)/""", self.text))
        takes_all = not words.isdisjoint(("--all", "--mirror", "--tags"))
        return {name: commit for name, commit in repository.refs.items() if takes_all or name in words}

    def _described(self, repository: Repository) -> str:
        where = f"on branch {repository.branch}" if repository.branch else f"at commit {repository.commit[:10]}"
        remotes = [f"{name} is {address}" for name, address in repository.remotes.items() if self.runs_git]
        return "; ".join([f"{repository.root}, {where}", *remotes])

    def _first_kind(self) -> Iterator[str]:
        """As cards of database schema 4 have it. It covers the files that the gate read then, which were fewer."""
        files = [f"{path!a}: File(kind={file.kind!a}, text={file.text!a})" for path, file in self.scripts.items()]
        sizes = range(len(files) + 1) if len(files) <= _MOST_GUESSED_FILES else (0, 1, 2, len(files))
        for read in (some for size in sizes for some in combinations(files, size)):
            covered = f"({self.text!a}, Surroundings(folder={self.folder!a}, files={{{', '.join(read)}}}))"
            yield hashlib.sha256(covered.encode()).hexdigest()


async def scene_of(
    action: Submission, judgement: Judgement, known: ShellContext, files_at_risk: Sequence[str], sandbox: Sandbox
) -> Scene:
    if not known.folder:
        return Scene(action.text, sandbox.name)
    is_on_a_file = action.language.endswith("path")
    programs = [run[0] for run in judgement.runs if run]
    folders = list(dict.fromkeys([*judgement.folders[:_MOST_FOLDERS], known.folder]))
    paths = [*judgement.changed][:_MOST_PATHS]
    found = await sandbox.locate(folders, paths)
    named = variables.expected_by(action.text) if action.language == "shell" else set()
    read = variables.named_in("\n".join([action.text, *(file.text for file in known.files.values())]))
    read |= variables.read_unasked(known.exported, programs if action.language == "shell" else [])
    if "${!" in action.text:  # It names a variable by another's value.
        read |= {(known.variables or {}).get(name, name) for name in read}
    values = {} if is_on_a_file or known.variables is None else {name: known.variables.get(name) for name in read}
    return Scene(
        action.text,
        sandbox.name,
        known.folder,
        known.files,
        found.real_paths,
        found.repositories,
        runs_git=any(program in _GIT_PROGRAMS for program in programs),
        values=values,
        named=frozenset(named),
        files_at_risk=files_at_risk,
    )
