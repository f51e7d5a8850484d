"""Turns messages into JSON and back, for the connection and for the results that are stored on the host.

A message is a `NamedTuple`, and its annotations say how to decode it. Python 3.8 has to evaluate them, so messages
use `Optional` and the containers of `typing`. Dataclasses would slow the start of every connection by their import.
"""

import base64
import json
import sys
from collections import abc
from typing import Any, Dict, NamedTuple, Optional, Sequence, Type, TypeVar, Union, cast, get_args, get_origin

_Message = TypeVar("_Message")

GREETING_PREFIX = "shellhand-greeting "  # The account's start-up files may print other lines before the greeting.


class ChannelSetup(NamedTuple):
    """What the bot sends along with the program."""

    channel: str
    variables: Dict[str, str]  # These are from the channel's `env`.
    own_variables: Dict[str, str]  # These are for its credentials. No card lists them.
    max_saved_bytes: int  # Long outputs and the copies of shared files may take this much.
    authority: str = ""  # A team's own host adds this certificate to those that it trusts.
    trust_variables: Sequence[str] = ()  # These then name the file with them all.


class Greeting(NamedTuple):
    """The first line that the host sends."""

    missing: Sequence[str] = ()  # What the host lacks. The program exits if it lacks anything.
    instance_id: str = ""  # Changes only when the sandbox is reset.
    start_id: str = ""  # Changes whenever the sandbox starts.


class Call(NamedTuple):
    """A line from the bot to the host."""

    id: int
    operation: str
    request: Any  # The operation knows its type.


class Answer(NamedTuple):
    """A line from the host to the bot. Answers come in any order."""

    id: int
    reply: Any = None  # The operation knows its type.
    error: Optional[str] = None
    incidents: Sequence[str] = ()


def to_line(message: object) -> str:
    return json.dumps(encode(message)) + "\n"


def send(line: bytes) -> None:
    # A start-up file, or a job that it left behind, may have printed half a line.
    sys.stdout.buffer.write(b"\n" + line)
    sys.stdout.buffer.flush()


def greet(greeting: Greeting) -> None:
    send(f"{GREETING_PREFIX}{to_line(greeting)}".encode())


def from_line(kind: Type[_Message], line: bytes) -> _Message:
    return decode(kind, json.loads(line))


def encode(value: Any) -> Any:
    """Returns the value as JSON data. A field that has its default value is left out."""
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        fields = value._asdict().items()
        return {name: encode(field) for name, field in fields if name not in defaults or field != defaults[name]}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value


def decode(kind: Type[_Message], data: Any) -> _Message:
    """Builds a value of that type from JSON data. Raises `ValueError` if the data has another shape."""
    try:
        return cast(_Message, _decode(kind, data))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"malformed {kind.__name__}") from error


def _decode(kind: Any, data: Any) -> Any:
    if kind in (str, int, bool):
        if not isinstance(data, kind):
            raise TypeError(f"expected {kind.__name__}")
        return data
    if kind is bytes:
        return base64.b64decode(data)
    origin = get_origin(kind)
    if origin is Union:  # Messages use no union but `Optional`.
        return None if data is None else _decode(get_args(kind)[0], data)
    if origin is abc.Sequence:
        [item_kind] = get_args(kind)
        return [_decode(item_kind, item) for item in data]
    if origin is dict:
        _, item_kind = get_args(kind)
        return {key: _decode(item_kind, item) for key, item in data.items()}
    if hasattr(kind, "_fields"):
        return kind(**{name: _decode(kind.__annotations__[name], field) for name, field in data.items()})
    return data
