"""The requests and replies that move a whole home folder."""

from typing import NamedTuple, Optional, Sequence


class ArchiveRequest(NamedTuple):
    path: str  # The archive has this path on the host.
    overwrites: bool = False


class ArchiveReport(NamedTuple):
    files: int = 0
    skipped: Sequence[str] = ()  # These could not be read.
    conflicts: Sequence[str] = ()  # These exist, and differ from the archive's.
    problem: Optional[str] = None
