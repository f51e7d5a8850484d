"""Which fields of a record may be masked. One with no mark, such as an id, a type or a path, never is."""

from collections.abc import Callable
from enum import Enum
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel


class Content(Enum):
    TEXT = "text"
    COMMAND = "command"  # People judge it by what they see, so no mask may cover more than one word.
    SCREEN = "screen"  # It keeps its colours and columns.


Text = Annotated[str, Content.TEXT]
CommandText = Annotated[str, Content.COMMAND]

Record = TypeVar("Record", bound=BaseModel)


def masked(record: Record, mask: Callable[[str, Content], str]) -> Record:
    """A copy in which each marked field, at any depth, has been through `mask`."""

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
    return record.model_copy(update={name: visit(value, _mark_in(fields[name].metadata)) for name, value in record})


def _mark_in(metadata: list[object]) -> Content | None:
    return next((item for item in metadata if isinstance(item, Content)), None)
