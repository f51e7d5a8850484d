"""What a sandbox says about its jobs, and about whatever else tasks have left running."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class JobReport:
    ending: Literal["running", "exited", "timed_out", "stopped", "unknown"]
    status: int | None = None
    output: str = ""  # This is the end of what is new.
    skipped_bytes: int = 0  # This much of what is new came before that.
    saved_at: str | None = None  # A long output is in this file.

    @property
    def outcome(self) -> str:
        return {
            "running": "is still running",
            "exited": f"ended with exit {self.status}",
            "timed_out": "reached its timeout, and was killed",
            "stopped": "was stopped",
            "unknown": "is gone, as after a reset or a restart of the sandbox, so its outcome is unknown",
        }[self.ending]


@dataclass(frozen=True)
class Running:
    number: int
    thread_id: str
    command: str
    is_job: bool
