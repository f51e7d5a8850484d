"""What the core tells a sandbox before a step that writes, and what it hears of an undo."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.risk.verdict import Sweep


@dataclass(frozen=True)
class Reach:
    """A step may write in these places, besides the thread's folder and the home folder."""

    folders: Sequence[str] = ()
    patterns: Sequence[str] = ()
    sweeps: Sequence[Sweep] = ()  # The gate wants to know whether these could be undone.
    is_typed: bool = False


@dataclass(frozen=True)
class Paths:
    first: Sequence[str] = ()
    total: int = 0


@dataclass(frozen=True)
class UndoReport:
    restored: Paths = Paths()
    removed: Paths = Paths()  # The task had made these.
    left_alone: Paths = Paths()  # Others have changed these.
    lost: Paths = Paths()  # There is no copy of these, or they could not be written.
    histories: Paths = Paths()  # The task has made these repositories, or committed in them.
    uncovered: Paths = Paths()
    is_doubtful: bool = False  # Some of the changes may be someone else's.
    set_aside_in: str | None = None
    problem: str | None = None  # Nothing can be restored, for this reason.
