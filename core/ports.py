"""What the core needs from the world: a chat, a model, web search, a sandbox and a dispatcher."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from core.chat.posts import Answer, Code, Post, Progress
from core.events import Attachment, Person, Quote, Reply, Standing
from core.risk.losses import Target
from core.risk.scripts import Surroundings
from core.risk.typed import Line
from core.risk.whereabouts import Whereabouts


@dataclass(frozen=True)
class Thread:
    id: str
    channel: str  # Such as `slack:C0123ABCD`.
    ref: str  # The platform's id for it.
    # An aside is the log of one `!run`, `!keys` or `!screen`. It shows in its parent's thread, and has its own log so
    # that neither it nor the agent waits for the other.
    parent: str | None = None

    @property
    def platform(self) -> str:
        return self.channel.partition(":")[0]

    @property
    def main(self) -> "Thread":
        return Thread(self.parent or self.id, self.channel, self.ref)


Drive = Callable[[Thread], Awaitable[float | None]]  # May return the seconds after which it wants to be woken.
Heed = Callable[[Thread, str], None]  # Takes a signal: the type of an event just logged, or `ADMITTED`.
ADMITTED = "admitted"  # Its turn to run a task has come.


class Peers(Protocol):
    """The other processes on the database."""

    async def follow(
        self, heed: Heed, on_change: Callable[[bool], None], role: str | None = None, hears: Callable[[], bool] = bool
    ) -> None:
        """For ever. `on_change` is called when signals may have been missed, with whether this one has the role.

        The role is to post on that platform. While `hears`, the workers are told that people are heard there.
        """


class Hearing(Protocol):
    """Whether a stop would be known by now, had anyone sent one."""

    async def until_caught_up(self, platform: str) -> None: ...


class Dispatcher(Protocol):
    """Has a thread driven, by one driver at a time."""

    def wake(self, thread: Thread) -> None:
        """There is something new in its log."""

    def interrupt(self, thread: Thread) -> None:
        """Cancels what the driver is waiting for, and wakes it."""


# Chat


@dataclass(frozen=True)
class Emoji:
    user: str
    name: str  # With its skin tone: each is added and removed by itself.
    meaning: Literal["approve", "deny", "stop"]


@dataclass(frozen=True)
class Member:
    person: Person
    standing: Standing = field(default_factory=Standing)


Download = Callable[[str, Attachment], AbstractAsyncContextManager[AsyncIterator[bytes]]]  # From that platform.


class Chat(Protocol):
    """Methods raise `ChatError` or `ChatUnavailableError`."""

    platform: str
    shows_pictures: bool
    whom_to_ask: str  # For someone who may not use the bot.

    def lay_out(self, post: Answer | Code) -> list[Post]:
        """As posts that each fit in a message."""

    def shows_exactly(self, command: str) -> bool:
        """Whether a card can hold all of it, unaltered."""

    async def member(self, channel: str, user: str) -> Member | None:
        """None for a guest, an outsider or a bot."""

    async def earlier_messages(self, channel: str, thread: str, before: str) -> list[Quote]: ...

    async def post(self, thread: Thread, post: Post, key: str) -> str:
        """Returns the new message's ref."""

    async def find_post(self, thread: Thread, post: Post, key: str, since: datetime) -> str | None:
        """The ref of the message that would be this post, had it arrived although its sender never heard so."""

    async def edit(self, thread: Thread, ref: str, post: Post) -> None: ...

    async def show_progress(self, thread: Thread, ref: str, progress: Progress) -> None: ...

    async def offer_choices(self, thread: Thread, ref: str) -> None:
        """Puts ✅ and ❌ on a card, so that one click answers it."""

    async def emoji_on(self, thread: Thread, ref: str) -> list[Emoji]: ...


# Model


@dataclass(frozen=True)
class Said:
    """Words for the model, from a person or from shellhand."""

    text: str
    author: str | None = None

    def __str__(self) -> str:
        return f"{self.author}: {self.text}" if self.author else self.text


@dataclass(frozen=True)
class Exchange:
    reply: Reply
    results: Sequence[str]  # One for each call, in order.


Turn = Said | Exchange


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Request:
    prompt: str
    turns: Sequence[Turn]
    tools: Sequence[ToolSpec]
    words_only: bool = False
    from_the_team: str = ""  # The part of the prompt that a model with a prompt of its own still needs.
    tokens_before: int = 0  # What the server counted in the last request, if this one only adds to that.


class Model(Protocol):
    name: str

    async def reply(self, request: Request) -> Reply:
        """Raises `ModelError`."""


# Search


@dataclass(frozen=True)
class Hit:
    title: str
    link: str
    snippet: str


SearchService = Callable[[str], Awaitable[Sequence[Hit]]]  # Raises `SearchError`.


# Sandbox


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
class Cut:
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
    cut: Cut | None = None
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
class Copy:
    path: str | None = None
    size: int = 0
    problem: str | None = None


@dataclass(frozen=True)
class Change:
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
    def is_teams_own(self) -> bool:
        """Whether it is a machine with files of its own, and none that shellhand has made."""

    @property
    def lasting_folders(self) -> tuple[str, ...]:
        """Those that outlast an idle stop. Empty if all do."""

    async def follow_settings(self) -> None:
        """Turns to the one that the settings name now, if the one in use may be left."""

    async def connect(self) -> None:
        """Starts it if need be, and sees that it is set up."""

    async def life(self) -> str:
        """A name that changes whenever it may have lost receipts: at a reset, a restart or a move."""

    async def has_receipt(self, action: ActionId) -> bool: ...

    async def stop_setup(self) -> StopReport:
        """Ends the set-up script, if all who were waiting for it have been stopped."""

    async def run(self, action: ActionId, command: str, timeout: float, only_looks: bool = False) -> CommandResult:
        """No file that appears while a command only looks is taken for its work."""

    async def keys(self, action: ActionId, data: bytes, wait: float) -> Screen: ...

    async def type_up_to_enter(self, action: ActionId, part: int, data: bytes) -> Line | None:
        """None if this part's Enter has been pressed already, or the task is stopped."""

    async def press_enter(self, action: ActionId, part: int, key: bytes, line: Line) -> bool:
        """False, with nothing pressed, if the line is no longer that one."""

    async def discard_line(self) -> None: ...

    async def look(self, thread: str, names: Sequence[str]) -> Surroundings:
        """The thread's folder and variables, and these files."""

    async def go_home(self, thread: str) -> None:
        """For a thread whose folder is gone."""

    async def at_stake(self, thread: str, targets: Sequence[Target]) -> list[str | None]:
        """For each, a file that would be lost: one that the thread did not make, and that git can't restore."""

    async def whereabouts(self, folders: Sequence[str], paths: Sequence[str]) -> Whereabouts: ...

    async def latest_output(self, action: ActionId) -> str:
        """Of a command that is still running."""

    async def write_file(self, path: str, data: bytes) -> str:
        """Returns its whole path."""

    async def read_file(self, path: str) -> bytes: ...

    async def copy_aside(self, action: ActionId, path: str, most_bytes: int) -> Copy: ...

    async def change_file(self, action: ActionId, path: str, old: bytes | None, new: bytes) -> Change:
        """Replaces the one `old` in it, or with None the whole file."""

    async def reset(self) -> bool:
        """False if it is a team's own host, where only shellhand's state is cleared."""

    async def stop(self, task: TaskId) -> StopReport:
        """Ends every process that the task started, checks that, and lets it start no more."""
