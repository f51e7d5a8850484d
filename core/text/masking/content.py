"""Marks the fields of a record that may be masked. An unmarked field, such as an id or a path, is never masked."""

from collections.abc import Callable
from enum import Enum
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel


class Content(Enum):
    TEXT = "text"
    COMMAND = "command"  # People judge a command by what they see, so no mask may cover more than one word.
    SCREEN = "screen"  # A masked screen keeps its colours and columns.


Text = Annotated[str, Content.TEXT]
Texts = Annotated[tuple[str, ...], Content.TEXT]
OptionalText = Annotated[str | None, Content.TEXT]
CommandText = Annotated[str, Content.COMMAND]

Record = TypeVar("Record", bound=BaseModel)


def masked(record: Record, mask: Callable[[str, Content], str]) -> Record:
    """Returns a copy in which each marked field, at any depth, has been through `mask`."""

    def visit(value: Any, kind: Content | None) -> Any:
        match value:
            case str() if kind:
                return mask(value, kind)
            case BaseModel():
                return masked(value, mask)
            case tuple():
                return tuple(visit(item, kind) for item in value)
        return value

    fields = type(record).model_fields
    masked_values = {name: visit(value, _mark_in(fields[name].metadata)) for name, value in record}
    return record.model_copy(update=masked_values)


def _mark_in(metadata: list[object]) -> Content | None:
    return next((item for item in metadata if isinstance(item, Content)), None)
