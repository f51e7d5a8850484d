"""What the core needs from a sandbox."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from core.ports.jobs import JobReport, Running
from core.ports.undo import Reach, UndoReport
from core.ports.workspace import Workspace
from core.risk.locations import Locations
from core.risk.losses import Target
from core.risk.scripts import ShellContext
from core.risk.typed import TerminalLine


@dataclass(frozen=True)
class TaskId:
    thread: str
    seq: int
    parent: str | None = None  # A manual command or an aside uses the folder and variables of this thread.


@dataclass(frozen=True)
class ActionId:
    task: TaskId
    seq: int


@dataclass(frozen=True)
class TruncatedOutput:
    """Describes the rest of a long output, after its head."""

    lines: int  # This many lines were left out.
    size: int  # This many bytes were left out.
    tail: str
    path: str | None  # The output is saved here in the sandbox, if there was room.
    saved_whole: bool


@dataclass(frozen=True)
class Pipeline:
    """A pipeline in which a part before the last one failed."""

    started: Sequence[str]  # These are the last commands that the shell itself started, in bash's words.
    codes: Sequence[int]
    is_repeat: bool  # Bash gave the same codes just before, so they may be that earlier pipeline's.


@dataclass(frozen=True)
class CommandResult:
    ending: Literal["exited", "timed_out", "stopped", "unknown", "shell_changed", "went_on", "too_many_jobs"]
    status: int | None = None
    head: str = ""
    cut: TruncatedOutput | None = None
    survivors: Sequence[str] = ()
    pipelines: Sequence[Pipeline] = ()
    job: int | None = None  # The command goes on as the job of this number.
    stays_in: str | None = None  # The thread stays in this folder, as bash ended before it could pass on another.
    incidents: Sequence[str] = ()  # An example is a limit that was reached meanwhile.


@dataclass(frozen=True)
class Screen:
    ending: Literal["prompt", "waited", "stopped", "interrupted", "closed"]
    ansi: str | None = None  # The rows keep their colour codes.
    row: int = 0
    column: int = 0
    shows_cursor: bool = True
    is_alternate: bool = False  # Most full-screen programs switch to the alternate screen.
    is_new: bool = False  # The terminal is a new one, because the last one had ended.
    incidents: Sequence[str] = ()


@dataclass(frozen=True)
class FileCopy:
    path: str | None = None
    size: int = 0
    problem: str | None = None
    is_too_large: bool = False
    folder: str | None = None  # The copy is a tar file of the folder with this real path.
    unreadable: Sequence[str] = ()  # These in the folder could not be read whole.


@dataclass(frozen=True)
class FileChange:
    ok: bool
    status: str
    diff: str = ""


@dataclass(frozen=True)
class Survey:
    """What a newcomer to the computer would look at first."""

    system: str
    user: str
    folder: str
    entries: Sequence[str]  # These are the first names in the folder. That of a folder ends in a slash.
    has_more_entries: bool = False
    awaits_setup: bool = False  # The team's set-up script is not known to have run.


@dataclass(frozen=True)
class StopReport:
    ended: Sequence[str] = ()
    survivors: Sequence[str] = ()


class SocketPorts(NamedTuple):
    """The two ends of a connection on the sandbox's loopback."""

    client: int
    server: int


@dataclass(frozen=True)
class Sender:
    """The program that has a connection open. The sandbox says so itself, and may not know."""

    command: str = ""
    task: TaskId | None = None
    action: ActionId | None = None  # A program in the terminal has none.


class Sandbox(Protocol):
    """A channel's computer. Its methods raise `SandboxError`.

    The host takes a receipt for each action before it starts it. A second call with the same `ActionId` joins the
    action, and never repeats it.
    """

    @property
    def name(self) -> str: ...

    @property
    def is_team_host(self) -> bool:
        """Whether this is a team's own machine, as opposed to a sandbox that shellhand has made."""

    @property
    def persistent_folders(self) -> tuple[str, ...]:
        """The folders that outlast an idle stop. The tuple is empty if all of them do."""

    @property
    def workspace(self) -> Workspace: ...

    async def follow_settings(self) -> None:
        """Switches to the sandbox that the settings name now, if the one in use may be left."""

    async def connect(self) -> None:
        """Starts the sandbox if need be, and sees that it is set up."""

    async def boot_id(self) -> str:
        """Returns an id that changes whenever receipts may have been lost: at a reset, a restart or a move."""

    async def has_receipt(self, action: ActionId) -> bool: ...

    async def stop_setup(self) -> StopReport:
        """Ends the set-up script, if every task that was waiting for it has been stopped."""

    async def run(
        self,
        action: ActionId,
        command: str,
        timeout: float | None,
        is_read_only: bool = False,
        assumed_shell: str | None = None,
        job_after: float | None = None,
    ) -> CommandResult:
        """A file that appears during a read-only command is not taken for that command's work.

        With the stamp of an `assumed_shell`, the command starts only if the thread's shell still has that stamp.
        After `job_after` seconds, or a `hurry`, it goes on as a job. Without that, it never does.
        """

    async def hurry(self, action: ActionId) -> None:
        """Has a command, or a wait for a job, return early."""

    async def find_sender(self, ports: SocketPorts) -> Sender: ...

    async def pause_clock(self, action: ActionId, pause: int, seconds: float) -> None:
        """Keeps the next seconds out of a command's time. Another call for the same `pause` moves the end of that."""

    async def await_job(self, action: ActionId, number: int, wait: float) -> JobReport:
        """Returns the output that no step has had yet. Only the job's own thread may wait for it."""

    async def check_job(self, thread: str, number: int) -> JobReport:
        """Returns at once, with the job's latest output."""

    async def list_running(self, task: TaskId | None) -> list[Running]:
        """Returns the jobs and other processes that have outlived their steps, of one task or of all."""

    async def kill(self, number: int) -> StopReport:
        """Ends a job or a listed process, with all that it started, and checks that."""

    async def keys(self, action: ActionId, data: bytes, wait: float) -> Screen: ...

    async def type_up_to_enter(self, action: ActionId, part: int, data: bytes) -> TerminalLine | None:
        """Returns the line that Enter would submit, or None if Enter has been pressed or the task is stopped."""

    async def press_enter(self, action: ActionId, part: int, key: bytes, line: TerminalLine) -> bool:
        """Presses nothing, and returns False, if the line has changed."""

    async def discard_line(self) -> None: ...

    async def inspect(self, thread: str, names: Sequence[str]) -> ShellContext:
        """Returns the thread's folder, variables, functions and aliases, and the named files."""

    def last_shell(self, thread: str) -> ShellContext | None:
        """Returns what `inspect` last found, without files.

        Returns None if that has probably changed, or if `connect` has work to do.
        """

    async def survey(self, thread: str) -> Survey:
        """Describes the computer and the thread's folder. It does not wait for the set-up script."""

    async def reset_folder(self, thread: str) -> None:
        """Moves a thread whose folder is gone to the home folder."""

    async def files_at_risk(self, thread: str, targets: Sequence[Target]) -> list[str | None]:
        """Returns, for each target, a file in it that the thread did not make and that git can't restore."""

    async def locate(self, folders: Sequence[str], paths: Sequence[str]) -> Locations: ...

    async def latest_output(self, action: ActionId) -> str:
        """Returns the end of the output of a command that is still running."""

    async def write_file(self, path: str, data: bytes) -> str:
        """Returns the file's absolute path."""

    async def read_file(self, path: str) -> bytes: ...

    def stream_file(self, path: str) -> AsyncIterator[bytes]: ...

    async def snapshot_file(self, action: ActionId, path: str, max_bytes: int, takes_folders: bool = False) -> FileCopy:
        """Copies the file within the sandbox, so that it can be fetched later as it is now."""

    async def change_file(self, action: ActionId, path: str, old: bytes | None, new: bytes) -> FileChange:
        """Replaces the one occurrence of `old` in the file, or the whole file if `old` is None.

        Unless `old` has a carriage return, its lines match those that end in CRLF too, and `new` follows the file.
        """

    async def keep_for_undo(self, task: TaskId, reach: Reach, is_manual: bool) -> bool:
        """Copies what the step may change, unless that is done. Returns whether an undo would cover the sweeps.

        Of a manual command it only notes that it writes, since a task may be running beside it.
        """

    async def seal_changes(self, task: TaskId) -> None:
        """Notes what the task has changed, so that later changes are known to be someone else's."""

    async def undo(self, task: TaskId, by: TaskId | None) -> UndoReport:
        """Without the task that does it, this changes nothing, and says what would be done."""

    async def reset(self) -> bool:
        """Returns False on a team's own host, where only shellhand's state is cleared."""

    async def stop(self, task: TaskId) -> StopReport:
        """Ends every process that the task started, checks that, and lets it start no more."""
