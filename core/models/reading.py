"""Reads the parts of a reply that the APIs have in common, in each shape that servers give them."""

import json
from typing import Annotated, Any, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import PydanticUseDefault

from core.models.calls import new_call_id
from core.models.server import Json, UnreadableError
from core.values import Usage

Shape = TypeVar("Shape", bound=BaseModel)

Count = Annotated[int, Field(ge=0, le=20_000_000)]  # No model's window is larger.


def read_as(shape: type[Shape], answer: Json) -> Shape:
    try:
        return shape.model_validate(answer)
    except ValidationError:
        raise UnreadableError from None


def _join_text_parts(content: Any) -> Any:
    """Leaves out the other parts, such as the model's thinking."""
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    return content or ""


def _text_of(part: object) -> str:
    match part:
        case str(text) | {"type": "text" | "output_text", "text": str(text)} | {"refusal": str(text)}:
            return text
    return ""


def _encode_arguments(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments or {})


Words = Annotated[str, BeforeValidator(_join_text_parts)]
Arguments = Annotated[str, BeforeValidator(_encode_arguments)]
CallId = Annotated[str, BeforeValidator(lambda given: str(given or new_call_id())), Field(default_factory=new_call_id)]


class Lenient(BaseModel):
    """A value that makes no sense counts as missing."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: object, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise PydanticUseDefault from None


class _Cache(Lenient):
    cached_tokens: Count = 0
    cache_write_tokens: Count = 0


class _Counts(Lenient):
    input: Count = Field(default=0, validation_alias=AliasChoices("prompt_tokens", "input_tokens"))
    output: Count = Field(default=0, validation_alias=AliasChoices("completion_tokens", "output_tokens"))
    total_tokens: Count = 0
    cache: _Cache = Field(
        default=_Cache(), validation_alias=AliasChoices("prompt_tokens_details", "input_tokens_details")
    )


class _Counted(Lenient):
    usage: _Counts = _Counts()


def read_usage(answer: Json) -> Usage:
    """A count that is missing is 0, and the agent estimates it."""
    counts = _Counted.model_validate(answer).usage
    beyond_input = counts.total_tokens - counts.input if counts.input else 0  # Gemini has its thinking only here.
    return Usage(
        input_tokens=counts.input,
        output_tokens=max(counts.output, beyond_input),
        cached_tokens=counts.cache.cached_tokens,
        cache_write_tokens=counts.cache.cache_write_tokens,
    )
