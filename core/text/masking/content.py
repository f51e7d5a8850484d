"""Marks the fields of a record that may be masked. An unmarked field, such as an id or a path, is never masked."""

from collections.abc import Callable
from enum import Enum
from functools import cache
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

    changes = {}
    for name, kind in _marks_of(type(record)).items():
        value = getattr(record, name)
        if value and (kind or isinstance(value, BaseModel | tuple)):
            changes[name] = visit(value, kind)
    return record.model_copy(update=changes)


@cache
def _marks_of(record_type: type[BaseModel]) -> dict[str, Content | None]:
    return {
        name: next((item for item in field.metadata if isinstance(item, Content)), None)
        for name, field in record_type.model_fields.items()
    }
