"""The requests and replies that pass between the bot and the host. `operations.py` pairs them up.

The fields `thread`, `task` and `action` name places in the host's `State`, such as `tasks/THREAD-3/5`.
Most replies mirror a type in `core.ports.sandbox` or `core.risk`, which explains their fields.
"""

from typing import Dict, Literal, NamedTuple, Optional, Sequence

# Commands


class RunRequest(NamedTuple):
    thread: str
    task: str
    action: str
    command: str
    timeout: Optional[float]
    is_read_only: bool = False
    assumed_shell: Optional[str] = None
    job_after: Optional[float] = None  # With none, it never becomes a job.


class SetupRequest(NamedTuple):
    script: str
    timeout: float


class ActionRequest(NamedTuple):
    action: str


class TruncatedOutput(NamedTuple):
    tail: str
    lines: int
    size: int
    path: Optional[str]
    saved_whole: bool


class Pipeline(NamedTuple):
    started: Sequence[str]
    codes: Sequence[int]
    is_repeat: bool


class CommandResult(NamedTuple):
    """This is stored on the host, also by supervisors that an older release started. Don't rename its fields."""

    ending: Literal["exited", "timed_out", "stopped", "unknown", "shell_changed", "went_on", "too_many_jobs"]
    status: Optional[int] = None
    head: str = ""
    cut: Optional[TruncatedOutput] = None
    survivors: Sequence[str] = ()
    pipelines: Sequence[Pipeline] = ()
    stays_in: Optional[str] = None
    remarks: Sequence[str] = ()  # These say what was missing from the shell, or could not be kept of it.
    job: Optional[int] = None
    keeps_shell: bool = False  # The thread's next command starts with just what this one did.


class StopRequest(NamedTuple):
    task: str


class StopReport(NamedTuple):
    ended: Sequence[str] = ()
    survivors: Sequence[str] = ()


# The terminal


class KeysRequest(NamedTuple):
    task: str
    action: str
    data: bytes
    wait: float


class Screen(NamedTuple):
    ansi: str
    row: int
    column: int
    shows_cursor: bool
    is_alternate: bool


class KeysReply(NamedTuple):
    ending: Literal["prompt", "waited", "stopped", "interrupted", "closed"]
    screen: Optional[Screen] = None  # None if the terminal has closed.
    is_new: bool = False


class TypeLineRequest(NamedTuple):
    task: str
    action: str
    part: int  # Which line of the action's keys this is.
    data: bytes


Reader = Literal["shell", "keys", "lines", "nobody"]


class PendingInput(NamedTuple):
    """What Enter would submit, and to whom."""

    reader: Reader
    program: Sequence[str]
    folder: str
    text: str


class CursorLine(NamedTuple):
    shown: Optional[str]
    on_last_row: bool
    is_full_screen: bool


class TerminalLine(NamedTuple):
    pending: PendingInput
    cursor: CursorLine
    is_unfinished: bool = False
    variables: Optional[Dict[str, str]] = None


class TypeLineReply(NamedTuple):
    line: Optional[TerminalLine]  # None if this line's Enter has been pressed already, or never will be.


class PressEnterRequest(NamedTuple):
    task: str
    action: str
    part: int
    key: bytes
    expected: PendingInput


class AttachReply(NamedTuple):
    socket: str
    is_new: bool


class PersonTypesRequest(NamedTuple):
    ends_with_enter: bool


class ViewerRequest(NamedTuple):
    keys: bytes = b""  # With no keys, this asks for the next screen.
    is_paste: bool = False


# What a task and the risk gate ask


class ThreadRequest(NamedTuple):
    thread: str


class Survey(NamedTuple):
    system: str
    user: str
    folder: str
    entries: Sequence[str]
    has_more_entries: bool


class InspectRequest(NamedTuple):
    thread: str
    names: Sequence[str]


class File(NamedTuple):
    kind: Literal["text", "program", "missing", "unreadable"]
    text: str = ""


class ShellContext(NamedTuple):
    folder: str
    files: Dict[str, File]
    variables: Dict[str, str]
    exported: Sequence[str]
    gone_folder: Optional[str]
    functions: Dict[str, str]
    aliases: Dict[str, str]
    arrays: Dict[str, str]
    stamp: str


class Target(NamedTuple):
    pattern: str
    follows_links: bool
    sources: Sequence[str]
    only_tracked: bool
    moves_to: Optional[str]


class FilesAtRiskRequest(NamedTuple):
    thread: str
    targets: Sequence[Target]


class FilesAtRiskReply(NamedTuple):
    files: Sequence[Optional[str]]  # For each target, a file that would be lost, if there is any.


class LocateRequest(NamedTuple):
    folders: Sequence[str]
    paths: Sequence[str]


class Repository(NamedTuple):
    root: str
    branch: str
    commit: str
    remotes: Dict[str, str]
    refs: Dict[str, str]


class Locations(NamedTuple):
    real_paths: Dict[str, str]
    repositories: Sequence[Repository]


# Files


class WriteChunkRequest(NamedTuple):
    path: str
    offset: int
    data: bytes


class ReadChunkRequest(NamedTuple):
    path: str
    offset: int
    size: int


class SnapshotRequest(NamedTuple):
    thread: str
    task: str
    action: str
    path: str
    max_bytes: int
    takes_folders: bool = False


class FileCopy(NamedTuple):
    path: Optional[str] = None
    size: int = 0
    problem: Optional[str] = None
    is_too_large: bool = False
    folder: Optional[str] = None  # The copy is a tar file of the folder with this real path.
    unreadable: Sequence[str] = ()  # These in the folder could not be read whole.


class ChangeFileRequest(NamedTuple):
    thread: str
    task: str
    action: str
    path: str
    old: Optional[bytes]
    new: bytes


class FileChange(NamedTuple):
    """This is stored on the host, also by older releases. Don't rename its fields."""

    ok: bool
    status: str
    diff: str = ""
