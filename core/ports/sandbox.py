"""What the core needs from a sandbox."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from core.risk.locations import Locations
from core.risk.losses import Target
from core.risk.scripts import ShellContext
from core.risk.typed import TerminalLine


@dataclass(frozen=True)
class TaskId:
    thread: str
    seq: int
    parent: str | None = None  # The thread whose folder and variables it uses, if not its own.


@dataclass(frozen=True)
class ActionId:
    task: TaskId
    seq: int


@dataclass(frozen=True)
class TruncatedOutput:
    """What follows the head of a long output."""

    lines: int  # Left out.
    size: int  # Bytes left out.
    tail: str
    path: str | None
    saved_whole: bool


@dataclass(frozen=True)
class Pipeline:
    """One in which a part before the last did not end with 0."""

    started: Sequence[str]  # The last commands that the shell itself had started, in bash's words.
    codes: Sequence[int]
    is_repeat: bool  # Bash gave the same codes just before, so they may be that earlier pipeline's.


@dataclass(frozen=True)
class CommandResult:
    ending: Literal["exited", "timed_out", "stopped", "unknown"]
    status: int | None = None
    head: str = ""
    cut: TruncatedOutput | None = None
    survivors: Sequence[str] = ()
    pipelines: Sequence[Pipeline] = ()
    stays_in: str | None = None  # The thread's folder, if bash ended before it could pass on a new one.
    incidents: Sequence[str] = ()  # Such as a limit that was reached meanwhile.


@dataclass(frozen=True)
class Screen:
    ending: Literal["prompt", "waited", "stopped", "interrupted", "closed"]
    ansi: str | None = None  # Its rows, with their colours.
    row: int = 0
    column: int = 0
    shows_cursor: bool = True
    is_alternate: bool = False  # The screen that most full-screen programs switch to.
    is_new: bool = False  # The last terminal had ended.
    incidents: Sequence[str] = ()


@dataclass(frozen=True)
class FileCopy:
    path: str | None = None
    size: int = 0
    problem: str | None = None


@dataclass(frozen=True)
class FileChange:
    ok: bool
    status: str
    diff: str = ""


@dataclass(frozen=True)
class StopReport:
    ended: Sequence[str] = ()
    survivors: Sequence[str] = ()


class Sandbox(Protocol):
    """Asking again for an action joins it, and never repeats it. Methods raise `SandboxError`."""

    @property
    def name(self) -> str: ...

    @property
    def is_team_host(self) -> bool:
        """Whether it is a machine with files of its own, and none that shellhand has made."""

    @property
    def persistent_folders(self) -> tuple[str, ...]:
        """Those that outlast an idle stop. Empty if all do."""

    async def follow_settings(self) -> None:
        """Turns to the one that the settings name now, if the one in use may be left."""

    async def connect(self) -> None:
        """Starts it if need be, and sees that it is set up."""

    async def boot_id(self) -> str:
        """A name that changes whenever it may have lost receipts: at a reset, a restart or a move."""

    async def has_receipt(self, action: ActionId) -> bool: ...

    async def stop_setup(self) -> StopReport:
        """Ends the set-up script, if all who were waiting for it have been stopped."""

    async def run(self, action: ActionId, command: str, timeout: float, is_read_only: bool = False) -> CommandResult:
        """No file that appears while a command only looks is taken for its work."""

    async def keys(self, action: ActionId, data: bytes, wait: float) -> Screen: ...

    async def type_up_to_enter(self, action: ActionId, part: int, data: bytes) -> TerminalLine | None:
        """None if this part's Enter has been pressed already, or the task is stopped."""

    async def press_enter(self, action: ActionId, part: int, key: bytes, line: TerminalLine) -> bool:
        """False, with nothing pressed, if the line is no longer that one."""

    async def discard_line(self) -> None: ...

    async def inspect(self, thread: str, names: Sequence[str]) -> ShellContext:
        """The thread's folder and variables, and these files."""

    async def reset_folder(self, thread: str) -> None:
        """For a thread whose folder is gone."""

    async def files_at_risk(self, thread: str, targets: Sequence[Target]) -> list[str | None]:
        """For each, a file that would be lost: one that the thread did not make, and that git can't restore."""

    async def locate(self, folders: Sequence[str], paths: Sequence[str]) -> Locations: ...

    async def latest_output(self, action: ActionId) -> str:
        """Of a command that is still running."""

    async def write_file(self, path: str, data: bytes) -> str:
        """Returns its whole path."""

    async def read_file(self, path: str) -> bytes: ...

    async def snapshot_file(self, action: ActionId, path: str, most_bytes: int) -> FileCopy: ...

    async def change_file(self, action: ActionId, path: str, old: bytes | None, new: bytes) -> FileChange:
        """Replaces the one `old` in it, or with None the whole file."""

    async def reset(self) -> bool:
        """False if it is a team's own host, where only shellhand's state is cleared."""

    async def stop(self, task: TaskId) -> StopReport:
        """Ends every process that the task started, checks that, and lets it start no more."""
