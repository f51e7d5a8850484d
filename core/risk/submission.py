"""What an action hands to the risk gate to be judged."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Submission:
    text: str
    language: str = "shell"
    doubt: str | None = None  # Why the text may not be what would run.
    typed_into: str | None = None
    details: str | None = None  # For a path, what is written there, as people are shown it.
    content: str | None = None  # For a path, the text that it brings into the file.

    @property
    def whole(self) -> str:
        return self.text if self.details is None else f"{self.text}\n\n{self.details}"
