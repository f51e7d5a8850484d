"""Finds all that decides what an action does, besides its text. A card shows it, and an approval covers it."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from core.ports.sandbox import Sandbox
from core.risk import variables
from core.risk.definitions import Definition
from core.risk.judge import Judgement
from core.risk.locations import Repository
from core.risk.scripts import File, ShellContext
from core.risk.submission import Submission
from core.text.masking.names import is_secret_variable

_VERSION = "2:"  # Stored cards hold these fingerprints, so what goes into one must never change.
_MAX_FOLDERS = 3
_MAX_PATHS = 200
_MAX_GUESSED_FILES = 10
_GIT_PROGRAMS = ("git", "gh", "glab", "hub")


@dataclass(frozen=True)
class ApprovalScope:
    text: str
    sandbox: str
    folder: str = ""
    scripts: Mapping[str, File] = field(default_factory=dict)
    real_paths: Mapping[str, str] = field(default_factory=dict)
    repositories: Sequence[Repository] = ()
    runs_git: bool = False
    variables: Mapping[str, str | None] = field(default_factory=dict)  # The action may read these. None means unset.
    named_variables: frozenset[str] = frozenset()  # The action asks the shell for these by name.
    files_at_risk: Sequence[str] = ()
    definitions: Sequence[Definition] = ()

    @property
    def fingerprint(self) -> str:
        scripts = {path: [file.kind, file.text] for path, file in self.scripts.items() if file.kind != "missing"}
        repositories = [self._facts_of(repository) for repository in self.repositories]
        variables = {name: value for name, value in self.variables.items() if value is not None}
        covered = [
            self.text,
            self.sandbox,
            self.folder,
            scripts,
            self.real_paths,
            repositories,
            variables,
            self.files_at_risk,
        ]
        if self.definitions:
            covered.append([[used.kind, used.name, used.text] for used in self.definitions])
        return _VERSION + _sha256(json.dumps(covered, sort_keys=True))

    def matches(self, fingerprint: str) -> bool:
        if fingerprint.startswith(_VERSION):
            return fingerprint == self.fingerprint
        return fingerprint in self._schema_4_fingerprints()

    @property
    def repository_lines(self) -> tuple[str, ...]:
        return tuple(self._describe(repository) for repository in self.repositories)

    @property
    def variable_lines(self) -> tuple[str, ...]:
        """The named variables come first. A secret that is not named is left out, and the caller masks the rest."""
        lines = []
        for name in sorted(self.variables, key=lambda name: (name not in self.named_variables, name)):
            value = self.variables[name]
            is_named = name in self.named_variables
            if value is None and is_named:
                lines.append(f"{name} is not set")
            elif value is not None and (is_named or not is_secret_variable(name)):
                lines.append(f"{name}={value}")
        return tuple(lines)

    def _facts_of(self, repository: Repository) -> list[object]:
        facts: list[object] = [repository.root, repository.branch]
        if self.runs_git:  # A new commit changes what a push sends, but nothing that another program does.
            facts += [repository.commit, dict(repository.remotes), self._named_refs(repository)]
        return facts

    def _named_refs(self, repository: Repository) -> dict[str, str]:
        """Returns the commit of each branch and tag that the command names."""
        words = set(re.split(r"""[\s:+"']|refs/(?:heads|tags)/""", self.text))
        takes_all = not words.isdisjoint(("--all", "--mirror", "--tags"))
        return {name: commit for name, commit in repository.refs.items() if takes_all or name in words}

    def _describe(self, repository: Repository) -> str:
        where = f"on branch {repository.branch}" if repository.branch else f"at commit {repository.commit[:10]}"
        parts = [f"{repository.root}, {where}"]
        if self.runs_git:
            parts += [f"{name} is {address}" for name, address in repository.remotes.items()]
        return "; ".join(parts)

    def _schema_4_fingerprints(self) -> Iterator[str]:
        """Cards of database schema 4 hashed this text. The gate read fewer files then, so subsets are tried."""
        files = [f"{path!a}: File(kind={file.kind!a}, text={file.text!a})" for path, file in self.scripts.items()]
        sizes = range(len(files) + 1) if len(files) <= _MAX_GUESSED_FILES else (0, 1, 2, len(files))
        for size in sizes:
            for subset in combinations(files, size):
                yield _sha256(f"({self.text!a}, Surroundings(folder={self.folder!a}, files={{{', '.join(subset)}}}))")


async def find_scope(
    submission: Submission, judgement: Judgement, shell: ShellContext, files_at_risk: Sequence[str], sandbox: Sandbox
) -> ApprovalScope:
    if not shell.folder:  # The action does not run in the sandbox's shell.
        return ApprovalScope(submission.text, sandbox.name)
    programs = [run[0] for run in judgement.runs if run]
    folders = list(dict.fromkeys([*judgement.folders[:_MAX_FOLDERS], shell.folder]))
    locations = await sandbox.locate(folders, list(judgement.changed)[:_MAX_PATHS])
    named = variables.expected_by(submission.text) if submission.language == "shell" else set()
    return ApprovalScope(
        submission.code,
        sandbox.name,
        shell.folder,
        shell.files,
        locations.real_paths,
        locations.repositories,
        runs_git=any(program in _GIT_PROGRAMS for program in programs),
        variables=_variables_read(submission, judgement.definitions, shell, programs),
        named_variables=frozenset(named),
        files_at_risk=files_at_risk,
        definitions=judgement.definitions,
    )


def _variables_read(
    submission: Submission, definitions: Sequence[Definition], shell: ShellContext, programs: list[str]
) -> dict[str, str | None]:
    if submission.is_path or shell.variables is None:
        return {}
    values = {**shell.variables, **shell.arrays}
    own_code = "\n".join([submission.text, *(used.text for used in definitions)])
    texts = [own_code, *(file.text for file in shell.files.values())]
    names = variables.named_in("\n".join(texts))
    names |= variables.read_implicitly(shell.exported, programs if submission.language == "shell" else [])
    if "${!" in own_code:  # The command names a variable by another variable's value.
        names |= {values.get(name, name) for name in names}
    return {name: values.get(name) for name in names}


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
