"""The requests and replies of `!undo`. Most mirror a type in `core.ports.undo`, which explains their fields."""

from typing import NamedTuple, Optional, Sequence


class Sweep(NamedTuple):
    pattern: str
    is_work_tree: bool


class KeepRequest(NamedTuple):
    thread: str
    task: str
    folders: Sequence[str]
    patterns: Sequence[str]
    sweeps: Sequence[Sweep]
    is_manual: bool
    is_typed: bool
    is_team_host: bool


class TaskRequest(NamedTuple):
    thread: str
    task: str


class UndoRequest(NamedTuple):
    thread: str
    task: str
    by_task: Optional[str]  # With none, nothing is changed, and the reply says what would be.


class Paths(NamedTuple):
    first: Sequence[str] = ()
    total: int = 0


class UndoReport(NamedTuple):
    restored: Paths = Paths()
    removed: Paths = Paths()
    left_alone: Paths = Paths()
    lost: Paths = Paths()
    histories: Paths = Paths()
    uncovered: Paths = Paths()
    is_doubtful: bool = False
    set_aside_in: Optional[str] = None
    problem: Optional[str] = None
