"""The state of one judgement, and the ways in which one part of a command can lead to another.

Code runs programs, and programs run more code. The modules that judge each part call back through this base class,
so that none of them imports the `Walker` that implements it.
"""

from abc import ABC, abstractmethod

from core.risk.addresses import Addresses
from core.risk.budget import Budget
from core.risk.definitions import Definitions
from core.risk.disk import Disk
from core.risk.findings import Findings
from core.risk.invocation import Invocation
from core.risk.losses import Places
from core.risk.scripts import Files, ShellContext
from core.risk.shell import Command
from core.risk.words import Word


class Walk(ABC):
    def __init__(self, context: ShellContext | None, budget: Budget) -> None:
        shell = context or ShellContext(".")
        self.budget = budget
        self.findings = Findings()
        self.files = Files(context)
        self.places = Places(shell)
        self.disk = Disk(self.files, self.places, self.findings)
        self.runs: list[tuple[str, ...]] = []  # These are the command lines of the programs that were met so far.
        self.addresses = Addresses(shell.variables or {})
        self.definitions = Definitions(shell)

    def has_run(self, *programs: str) -> bool:
        return any(argv[0] in programs for argv in self.runs if argv)

    @abstractmethod
    def judge_program(self, call: Invocation, search_path: bool = True) -> None:
        """Judges `call.words` as a command line. With `search_path`, an unknown name may be a script on the PATH."""

    @abstractmethod
    def judge_definitions(self, call: Invocation, command: Command) -> bool:
        """Judges each alias and function that the command's name may stand for. Returns whether there is any."""

    @abstractmethod
    def judge_code(self, call: Invocation, language: str, code: Word) -> None:
        """Judges code that `call` would run."""

    @abstractmethod
    def judge_stdin(self, call: Invocation, language: str) -> None:
        """Judges the standard input of `call` as code."""

    @abstractmethod
    def judge_script(
        self,
        call: Invocation,
        path: Word,
        language: str | None = "shell",
        on_path: bool = False,
        arguments: list[Word] | None = None,
    ) -> None:
        """Judges a script by its content.

        With no `language`, the script's first line decides. `arguments` are the script's own, and are given when
        `call` is its interpreter.
        """

    @abstractmethod
    def judge_script_if_present(self, call: Invocation, path: Word, language: str) -> None:
        """Judges a script that may well not exist, because its name more likely belongs to an installed package."""
