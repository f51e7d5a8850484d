"""Reads what a model's server refuses, and tells what may pass from what people must mend.

Servers agree on neither statuses nor codes, so most of this goes by their words.
"""

import json
import re
from typing import Any

from core.errors import ContextOverflowError, ModelError
from core.settings.model_access import SettingNames
from core.text.cutting import clip

# People read this only once the history has been cut as far as it can be.
LARGER_WINDOW = "The model needs a larger context window, or the channel a shorter prompt."
_LARGER_BODY = "A proxy in front of it may have to allow larger requests."

_MAX_WORDS_LENGTH = 8000

_BAD_CALL = r"tool_use_failed|output_parse_failed|(?:error parsing|failed to parse) (?:tool call:|input at pos)"
_BILLING = r"insufficient[_ ](?:quota|credit|balance)|credit[_ ]balance|_(?:spend|usage)_limit_exceeded|api usage limit"
_DAILY_LIMIT = r"per[ _-]?(?:day|month)"
_BAD_KEY = r"valid[_ ]api[_ ]key|api[_ ]key[_ ](?:not valid|invalid|expired)|incorrect api key"
_FILTER = r"content[_ ](?:filter|policy|management policy|exists risk)|flagged|prohibited_content"
_OVERFLOW = (
    r"context[ _-](?:length|size|window|limit|overflow)"
    r"|max(?:imum)?[ _](?:allowed )?(?:model|prompt|input|sequence)[ _]len"
    r"|(?:prompt|input|request|messages?|conversation|body|payload|entity) (?:is |are |was )?too (?:long|large|big)"
    r"|(?:prompt|input|payload size|tokens)\b.{0,40}\b(?:exceed|over the (?:limit|max))"
    r"|(?:content|output|messages|input)\W+(?:string|array) too long|too many total text bytes"
    r"|max_tokens must be at least 1, got -"
    r"|reduce the length of the|too many (?:\w+ )?tokens|token limit|range of input length|max_new_tokens"
)
_TOKEN_COUNT = r"\d[\d,]{3,} (?:\w+ )?tokens"  # A bad request has no other reason to count them.
_NOT_OVERFLOW = r"deadline exceeded|timed out|loading model|failed to load"  # These may name a size in passing.
_MINUTE_LIMIT = r"per[ _-]?min"
_RATE_LIMIT = rf"rate[ _]limit|too many requests|throttl|resource_exhausted|wait before trying|{_MINUTE_LIMIT}"
_RELOADING = r"model (?:is |was )?(?:un|re)loaded"  # LM Studio says so with the status 400.
_TEMPLATE_FAULT = r"template|jinja|\brole|tool.call"
_QUOTING_FIELDS = ("failed_generation", "input")  # They hold what the model or a person wrote.
_TOO_MANY_PICTURES = r"(?:too many|at most \d+|up to \d+|maximum(?: number)? of(?: \d+)?) (?:images?|pdf pages)"
_PDF = r"\b(?:pdf|document)\b"
_PICTURE = rf"image|vision|multi.?modal|mmproj|{_PDF}"
_TAKES_NO_PICTURES = (
    r"(?:not|n't|only|no endpoints\b.*) support|not (?:a )?multi.?modal|unknown variant|must be a string"
    r"|required for image|at most 0 image|not enabled"
)
# What a server says when it wants each API instead.
_ASKS_FOR_API = {
    "responses": r"(?:use|only supported in) (?:the )?\W?(?:/?v1/responses|responses api)",
    "chat": r"responses api is (?:not|enabled only)|not supported (?:with|by|in) (?:the )?responses|"
    r"OperationNotSupported",
    "text": r"not support (?:tool|function)|support tool use|enable-auto-tool-choice|requires --jinja|"
    r"(?:function|tool) calling\W? is not (?:enabled|supported)|roles must alternate",
}


class TransientError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BadReplyError(TransientError):
    """The server is up, but its reply is of no use. Another try may help, whereas a long wait will not."""


class WrongApiError(ModelError):
    def __init__(self, message: str, api: str) -> None:
        super().__init__(message)
        self.api = api  # The server may take the request through this one.


class PicturesRefusedError(ModelError):
    """The same request may be taken without its pictures."""

    def __init__(self, message: str, is_blind: bool) -> None:
        super().__init__(message)
        self.is_blind = is_blind  # The model takes no picture at all, and not only none of these.


class RefusalError(Exception):
    """The server's own error, before it is explained."""

    def __init__(self, error: object, status: int | None = None, retry_after: float = 0) -> None:
        """An error in the body of a successful response has no `status`, so its code stands in."""
        fields = _fields_of(_without_quotes(error))
        self._message = _message_of(fields)
        self._words = json.dumps(fields, ensure_ascii=False)[:_MAX_WORDS_LENGTH]
        self._retry_after = retry_after
        self.status = status or self._status_from(str(fields.get("code")))

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self._words, re.IGNORECASE) is not None

    @property
    def may_be_chance(self) -> bool:
        """Says whether the same request might have been taken. llama.cpp gives a 500 for a chat template's rules."""
        return self.status == 429 or (self.status >= 500 and not self.says(_TEMPLATE_FAULT))

    def explain(self, names: SettingNames, has_pictures: bool) -> ModelError:
        """Returns the error that people can act on."""
        detail = f"(HTTP {self.status}: {clip(self._message, 300)})"
        if self.says(_BAD_CALL):
            return BadReplyError(f"The model wrote a tool call that its server can't read {detail}.")
        if self._is_out_of_quota():
            return ModelError(f"The model's account is out of credit or over its quota {detail}. Check its billing.")
        if has_pictures and self.says(_TOO_MANY_PICTURES) and not self.says(r"\b0 image"):
            return ContextOverflowError(f"The model takes fewer pictures {detail}.")
        if self._is_overflow():
            advice = f"{LARGER_WINDOW} {_LARGER_BODY}" if self.status == 413 else LARGER_WINDOW
            return ContextOverflowError(f"This no longer fits in the model's context {detail}. {advice}")
        if self.status < 500 and self.says(_FILTER):
            return ModelError(f"The provider's content filter blocked this thread {detail}. Start a new one.")
        if self._is_rate_limit():
            return TransientError(f"The model's rate limit was reached {detail}.", self._retry_after)
        if self.status in (401, 403) or self.says(_BAD_KEY):
            return ModelError(f"The model's server refused the API key {detail}. Check {names.key}.")
        for api, pattern in _ASKS_FOR_API.items():
            if self.says(pattern):
                return WrongApiError(f"The model's server refused this API {detail}. Set {names.api}={api}.", api)
        if has_pictures and self._may_be_about_pictures():
            problem = f"The model's server refused a request with pictures {detail}."
            return PicturesRefusedError(problem, is_blind=self.says(_TAKES_NO_PICTURES) and not self.says(_PDF))
        if self.status in (404, 405):
            settings = f"{names.name}, {names.api} and {names.url}, which for OpenAI's APIs mostly ends in /v1"
            return WrongApiError(f"The model was not found {detail}. Check {settings}.", "chat")
        if self.status in (408, 409) or self.status >= 498 or self.says(_RELOADING):  # Groq says 498 when it is full.
            return TransientError(f"The model's server failed {detail}.", self._retry_after)
        return ModelError(f"The model's server refused the request {detail}.")

    def _may_be_about_pictures(self) -> bool:
        """Many servers only say that the request has a shape which they don't know."""
        return self.says(_PICTURE) or (self.status in (400, 415, 422) and not self.says(_RELOADING))

    def _is_out_of_quota(self) -> bool:
        is_over_soon = 0 < self._retry_after <= 60 or self.says(_MINUTE_LIMIT)
        is_over_for_today = self.status == 429 and self.says(_DAILY_LIMIT) and not is_over_soon
        return self.status == 402 or self.says(_BILLING) or is_over_for_today

    def _is_rate_limit(self) -> bool:
        return self.status == 429 or (self.status != 401 and self.says(_RATE_LIMIT))

    def _is_overflow(self) -> bool:
        if self.status == 413:
            return True
        if self._is_rate_limit():
            return self.says("request too large")  # It is over a whole minute's tokens, so no wait would help.
        if self.status == 401 or self.says(_NOT_OVERFLOW):
            return False
        return self.says(_OVERFLOW) or (self.status in (400, 422) and self.says(_TOKEN_COUNT))

    def _status_from(self, code: str) -> int:
        if re.fullmatch(r"[45][0-9][0-9]", code):
            return int(code)
        if self.says(_RATE_LIMIT):
            return 429
        if self.says("unexpected endpoint|model_not_found"):
            return 404
        return 400 if self.says(f"invalid_|_policy|{_FILTER}") else 502


def _fields_of(error: object) -> dict[str, Any]:
    match error:
        case [first, *_]:  # Gemini puts its error in a list.
            return _fields_of(first)
        case {"error": dict(inner)}:
            return _fields_of(inner)
        case dict():
            return error
    return {"message": error or "no reason was given"}


def _without_quotes(value: object) -> object:
    match value:
        case dict():
            return {name: _without_quotes(inner) for name, inner in value.items() if name not in _QUOTING_FIELDS}
        case list():
            return list(map(_without_quotes, value))
    return value


def _message_of(fields: dict[str, Any]) -> str:
    message = str(fields.get("message") or fields.get("msg") or fields.get("error") or fields.get("detail") or fields)
    match fields:
        case {"metadata": {"raw": upstream}}:  # OpenRouter's own message is only "Provider returned error".
            message = f"{message}: {upstream}"
    return " ".join(message.split())
