"""The requests and replies about jobs. The replies mirror types in `core.ports.jobs`, which explains their fields."""

from typing import Literal, NamedTuple, Optional, Sequence


class JobRequest(NamedTuple):
    thread: str
    number: int
    wait: float
    task: Optional[str]  # These two name the step that waits. With none, the output stays unread.
    action: Optional[str]


class JobReport(NamedTuple):
    ending: Literal["running", "exited", "timed_out", "stopped", "unknown"]
    status: Optional[int] = None
    output: str = ""
    skipped_bytes: int = 0
    saved_at: Optional[str] = None


class ListRequest(NamedTuple):
    task: Optional[str]  # With none, all of the channel's tasks are meant.


class Running(NamedTuple):
    number: int
    thread: str
    command: str
    is_job: bool


class Listing(NamedTuple):
    running: Sequence[Running]


class KillRequest(NamedTuple):
    number: int
