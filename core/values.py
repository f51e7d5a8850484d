"""The small records that events are made of, and the thread that events belong to."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from core.text.masking.content import CommandText, Content, Text

CONSOLE = "console"  # The platform of `shellhand ask` and `shellhand chat`.
ASIDE_PREFIX = "aside-"  # An aside is known by its id, since queued jobs hold nothing else that could tell.
UNPOSTED_PREFIX = "unposted-"  # The ref of a thread that the bot begins, until its first message is posted.
STANDING_PREFIX = "standing/"  # The ref of a message that no one has sent.

Blobs = Mapping[str, bytes]  # The bytes of pictures, by their ids.
Steps = Literal["each", "summary"]  # A task's steps are a message each, or share one that is edited.

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def is_console(channel: str) -> bool:
    return channel.startswith(f"{CONSOLE}:")


def storable(value: Any) -> Any:
    """Replaces NUL, which PostgreSQL refuses, and half a surrogate pair, which nothing can encode."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, dict):
        return {key: storable(item) for key, item in value.items()}
    return value


class Value(BaseModel):
    """An immutable record that can be stored. A field with an alias is stored and printed under that alias."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    _make_storable = model_validator(mode="before")(storable)


class Person(Value):
    id: str
    name: str


UNKNOWN_PERSON = Person(id="unknown", name="someone")  # The event that named them can't be read.


class Origin(Value):
    """What has started a task, if no person's message has."""

    kind: Literal["schedule", "trigger"]
    name: str
    has_owner: bool = False  # A person has made the schedule in chat, and counts as the task's author.

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def stand_in(self) -> Person:
        """The author of a task that has no owner."""
        return Person(id=f"{self.kind}:{self.name}", name=self.title)


class Membership(Value):
    """What the platform says about a person, besides their id."""

    roles: tuple[str, ...] = ()
    is_vouched_for: bool = True  # Such a person is allowed wherever the settings name nobody.

    def is_among(self, allowed: tuple[str, ...] | None, person: Person) -> bool:
        if allowed is None:
            return self.is_vouched_for
        return person.id in allowed or any(role in allowed for role in self.roles)


class Attachment(Value):
    name: str
    url: str
    size: int
    id: str | None = None  # The platform's id for the file. Its URL may change, or be missing.
    blob: str | None = None  # A webhook's body is stored under this id, and has no URL.


class Quote(Value):
    """What people see in a chat but was not said to the bot, such as an earlier message or a link's preview."""

    author: str
    text: Text
    files: tuple[Attachment, ...] = ()
    ref: str | None = None  # The platform's id, if this is a message of the same thread.


class SharedFile(Value):
    name: str
    copy_path: str  # The path of a copy in the sandbox.
    is_output: bool = False  # It is the whole output of a `!run`.
    is_zipped: bool = False  # People get it in a zip file.
    folder: str | None = None  # The copy is a tar file of the folder with this real path.
    digest: str = ""  # This is the SHA-256 of what people get.


class LinkedFile(Value):
    """A file in the sandbox that an answer points to."""

    path: CommandText
    file: SharedFile | None = None  # There is none if it could not be attached.
    remark: Text = ""  # A sentence that says why not, or which lines were masked.


class Picture(Value):
    blob: str  # Its bytes are stored under this id.
    media_type: str
    width: int
    height: int


class Visual(Value):
    """What a model is shown of a picture or a PDF."""

    pictures: tuple[Picture, ...]  # A PDF has one for each page that is shown.
    pdf: str | None = None  # This blob holds those pages as a PDF, for a model that reads one.
    caption: str  # An example is "pages 1 to 10 of 42".

    @property
    def blobs(self) -> list[str]:
        return [picture.blob for picture in self.pictures] + ([self.pdf] if self.pdf else [])

    def data_urls(self, blobs: Blobs) -> list[str]:
        """A picture whose bytes are lost is left out."""
        return [
            f"data:{picture.media_type};base64,{base64.b64encode(blobs[picture.blob]).decode()}"
            for picture in self.pictures
            if picture.blob in blobs
        ]


class Frame(Value):
    """The terminal's screen at one moment."""

    ansi: Annotated[str, Content.SCREEN]  # The rows, with colour codes and no other escapes.
    cursor: tuple[int, int] | None  # The row and column, or None if the cursor was hidden.
    is_full_screen: bool


class Call(Value):
    """A call of a tool, before it is parsed."""

    id: str
    name: str
    arguments: CommandText  # The text is as the model wrote it, so it may not be JSON.


class Usage(Value):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # These are a part of the input tokens.
    cache_write_tokens: int = 0  # So are these.
    dollars: float = 0  # This stays 0 where no price is known.

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: number + getattr(other, name) for name, number in self})


class Spend(Value):
    steps: int = 0
    seconds: float = 0  # Waits for people are not counted.
    usage: Usage = Usage()

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(**{name: amount + getattr(other, name) for name, amount in self})


class ThreadKind(Enum):
    CHAT = auto()  # A conversation on Slack or Discord.
    CONSOLE = auto()  # A conversation in a terminal on the bot's machine.
    # One command such as `!run`, `!keys` or `!undo`. It shows in its parent's conversation, but has a log of its own,
    # so that the person and the agent never wait for each other.
    MANUAL = auto()
    # One answer to what people ask about an open card. It has a log of its own too, since the card's task must wait.
    ASIDE = auto()


@dataclass(frozen=True)
class Thread:
    """Names one log of events. Queued jobs store these four fields, in this order."""

    id: str
    channel: str  # For example, `slack:C0123ABCD`.
    ref: str = field(compare=False)  # The platform's id for the conversation. An unposted thread gets it later.
    parent_id: str | None = None  # A manual command or an aside has the id of its conversation.

    @property
    def is_unposted(self) -> bool:
        return self.ref.startswith(UNPOSTED_PREFIX)

    @property
    def platform(self) -> str:
        return self.channel.partition(":")[0]

    @property
    def kind(self) -> ThreadKind:
        if self.parent_id:
            return ThreadKind.ASIDE if self.id.startswith(ASIDE_PREFIX) else ThreadKind.MANUAL
        if self.platform == CONSOLE:
            return ThreadKind.CONSOLE
        return ThreadKind.CHAT

    @property
    def main(self) -> "Thread":
        """The conversation itself: this thread's parent, if it has one."""
        return Thread(self.parent_id or self.id, self.channel, self.ref)
