"""Reads what a model's server refuses, and tells what may pass from what people must mend.

Servers agree on neither statuses nor codes, so most of this goes by their words.
"""

import json
import re
from typing import Any

from core.errors import ContextOverflowError, ModelError
from core.text.cutting import clip

# People read this only once the history has been cut as far as it can be.
LARGER_WINDOW = "The model needs a larger context window, or the channel a shorter prompt."

_MAX_WORDS_LENGTH = 8000

_BAD_CALL = r"tool_use_failed|output_parse_failed|(?:error parsing|failed to parse) (?:tool call:|input at pos)"
_BILLING = r"insufficient[_ ](?:quota|credit|balance)|credit[_ ]balance|_(?:spend|usage)_limit_exceeded"
_DAILY_LIMIT = r"per[ _-]?(?:day|month)"
_BAD_KEY = r"valid[_ ]api[_ ]key|api[_ ]key[_ ](?:not valid|invalid|expired)|incorrect api key"
_FILTER = r"content[_ ](?:filter|policy|management policy|exists risk)|flagged|prohibited_content"
_OVERFLOW = (
    r"context[ _-](?:length|size|window|limit|overflow)"
    r"|max(?:imum)?[ _](?:allowed )?(?:model|prompt|input|sequence)[ _]len"
    r"|(?:prompt|input|request|messages?|conversation) (?:is |are |was )?too (?:long|large)"
    r"|(?:prompt|input)(?: token count| length| tokens)?\b.{0,40}\bexceed"
    r"|reduce the length of the|too many (?:\w+ )?tokens|token limit|range of input length|max_new_tokens"
)
_RATE_LIMIT = r"rate[ _]limit|too many requests|throttl|resource_exhausted"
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


class RefusalError(Exception):
    """The server's own error, before it is explained."""

    def __init__(self, error: object, status: int | None = None, retry_after: float = 0) -> None:
        """An error in the body of a successful response has no `status`, so its code stands in."""
        fields = _fields_of(error)
        self._message = _message_of(fields)
        self._words = json.dumps(fields, ensure_ascii=False)[:_MAX_WORDS_LENGTH]
        self._retry_after = retry_after
        self.status = status or self._status_from(str(fields.get("code")))

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self._words, re.IGNORECASE) is not None

    def explain(self) -> ModelError:
        """Returns the error that people can act on."""
        detail = f"(HTTP {self.status}: {clip(self._message, 300)})"
        if self.says(_BAD_CALL):
            return BadReplyError(f"The model wrote a tool call that its server can't read {detail}.")
        if self._is_out_of_quota():
            return ModelError(f"The model's account is out of credit or over its quota {detail}. Check its billing.")
        if self._is_overflow():
            return ContextOverflowError(f"This no longer fits in the model's context {detail}. {LARGER_WINDOW}")
        if self.status < 500 and self.says(_FILTER):
            return ModelError(f"The provider's content filter blocked this thread {detail}. Start a new one.")
        if self.status in (401, 403) or self.says(_BAD_KEY):
            return ModelError(f"The model's server refused the API key {detail}. Check OPENAI_API_KEY.")
        for api, pattern in _ASKS_FOR_API.items():
            if self.says(pattern):
                return WrongApiError(
                    f"The model's server refused this API {detail}. Set SHELLHAND_MODEL_API={api}.", api
                )
        if self.status in (404, 405):
            settings = "SHELLHAND_MODEL, SHELLHAND_MODEL_API and OPENAI_BASE_URL, which mostly ends in /v1"
            return WrongApiError(f"The model was not found {detail}. Check {settings}.", "chat")
        if self.status == 429:
            return TransientError(f"The model's rate limit was reached {detail}.", self._retry_after)
        if self.status in (408, 409, 498) or self.status >= 500:  # Groq says 498 when it has no room.
            return TransientError(f"The model's server failed {detail}.", self._retry_after)
        return ModelError(f"The model's server refused the request {detail}.")

    def _is_out_of_quota(self) -> bool:
        is_over_soon = 0 < self._retry_after <= 60
        is_over_for_today = self.status == 429 and self.says(_DAILY_LIMIT) and not is_over_soon
        return self.status == 402 or self.says(_BILLING) or is_over_for_today

    def _is_overflow(self) -> bool:
        if self.status == 413:
            return True
        if self.status == 429 or self.says(_RATE_LIMIT):
            return self.says("request too large")  # It is over a whole minute's tokens, so no wait would help.
        return self.says(_OVERFLOW)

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
        case dict():  # What the model wrote must not be taken for the server's words.
            return {name: value for name, value in error.items() if name != "failed_generation"}
    return {"message": error or "no reason was given"}


def _message_of(fields: dict[str, Any]) -> str:
    message = str(fields.get("message") or fields.get("error") or fields.get("detail") or fields)
    match fields:
        case {"metadata": {"raw": upstream}}:  # OpenRouter's own message is only "Provider returned error".
            message = f"{message}: {upstream}"
    return " ".join(message.split())
