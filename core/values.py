"""The small records that events are made of."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, model_validator

from core.text.masking.content import CommandText, Content, Text

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(value: Any) -> Any:
    """PostgreSQL refuses NUL, and nothing can encode half a surrogate pair."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, dict):
        return {key: storable(item) for key, item in value.items()}
    return value


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)

    _make_storable = model_validator(mode="before")(storable)


class Person(Value):
    id: str
    name: str


class Membership(Value):
    """What a person is on the platform, besides their id."""

    roles: tuple[str, ...] = ()
    is_vouched_for: bool = True  # Such a person counts where the settings name nobody.

    def is_among(self, allowed: tuple[str, ...] | None, person: Person) -> bool:
        return self.is_vouched_for if allowed is None else not {person.id, *self.roles}.isdisjoint(allowed)


class Quote(Value):
    author: str
    text: Text


class Attachment(Value):
    name: str
    url: str
    size: int


class SharedFile(Value):
    name: str
    copy_path: str  # In the sandbox.


class Frame(Value):
    """The terminal as it looked."""

    ansi: Annotated[str, Content.SCREEN]  # Its rows, with colour codes and no other escapes.
    cursor: tuple[int, int] | None  # The row and column, unless it was hidden.
    is_full_screen: bool


class Call(Value):
    id: str
    name: str
    arguments: CommandText  # As the model wrote them, which may not be JSON.


class Usage(Value):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # Of the input.
    dollars: float = 0  # Where the price is known.

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: number + getattr(other, name) for name, number in self})


class Spend(Value):
    steps: int = 0
    seconds: float = 0  # Less any wait for an approval.
    usage: Usage = Usage()

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(**{name: amount + getattr(other, name) for name, amount in self})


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
