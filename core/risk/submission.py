"""What an action hands to the risk gate to be judged."""

from dataclasses import dataclass

from core.risk.verdict import Finding


@dataclass(frozen=True)
class Submission:
    text: str
    language: str = "shell"
    runs_as: str | None = None  # This is the code of a typed line that is not whole code by itself.
    doubt: str | None = None  # This says why the text may not be what would run.
    typed_into: str | None = None
    is_relayed: bool = False  # It is typed into a program such as ssh, so it may run on another machine.
    details: str | None = None  # For a path, people are shown this as what is written there.
    content: str | None = None  # For a path, this is the text that goes into the file.
    finding: Finding | None = None  # A tool that runs no code states its own risk, and its text is not judged.
    is_allowed: bool = False  # The settings spare this very action its card.
    always_asks: bool = False  # In a chat, the action needs approval whatever the settings say.

    @property
    def code(self) -> str:
        """This is judged. People and the audit trail are shown `text`."""
        return self.text if self.runs_as is None else self.runs_as

    @property
    def is_path(self) -> bool:
        return self.language.endswith("path")

    @property
    def whole(self) -> str:
        return self.text if self.details is None else f"{self.text}\n\n{self.details}"
