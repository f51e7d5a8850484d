"""Tries a model again for long enough to outlast a limit that is counted by the minute, or a server's restart."""

import asyncio
import random
from functools import partial

import structlog
import tenacity

from core.errors import OutageError
from core.events import Reply
from core.models.refusals import BadReplyError, TransientError
from core.ports.model import Model, Request
from core.text.wording import count

logger = structlog.get_logger()

_MAX_TRIES = 10  # The pauses between them add up to between 68 and 92 seconds.
_MAX_TRIES_FOR_A_BAD_REPLY = 6
_MAX_TRIES_WITH_A_SPARE = 3
_MAX_SECONDS_WITH_A_SPARE = 10
_FIRST_PAUSE_SECONDS = 0.5
_MAX_PAUSE_GROWTH = 40
_MAX_RETRY_AFTER_SECONDS = 60
_REPLY_TIMEOUT_SECONDS = 300
_GIVE_UP_SECONDS = 600


class RetryingModel:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.name = model.name

    async def reply(self, request: Request) -> Reply:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=_should_move_on if request.has_spare else _should_give_up,
            wait=_pause_seconds,
            before_sleep=partial(_report, request),
        )
        try:
            return await retrying(self._try_once, request)
        except tenacity.RetryError as error:
            last = error.last_attempt
            raise OutageError(f"{last.exception()} I tried {count(last.attempt_number, 'time')}.") from error

    async def _try_once(self, request: Request) -> Reply:
        try:
            async with asyncio.timeout(_REPLY_TIMEOUT_SECONDS):
                return await self._model.reply(request)
        except TimeoutError:
            raise TransientError("The model did not answer in time.") from None


def _should_give_up(state: tenacity.RetryCallState) -> bool:
    max_tries = _MAX_TRIES_FOR_A_BAD_REPLY if isinstance(_last_error(state), BadReplyError) else _MAX_TRIES
    return state.attempt_number >= max_tries or (state.seconds_since_start or 0) >= _GIVE_UP_SECONDS


def _should_move_on(state: tenacity.RetryCallState) -> bool:
    next_try_at = (state.seconds_since_start or 0) + _last_error(state).retry_after
    return state.attempt_number >= _MAX_TRIES_WITH_A_SPARE or next_try_at >= _MAX_SECONDS_WITH_A_SPARE


def _pause_seconds(state: tenacity.RetryCallState) -> float:
    """The pause doubles each time, less up to a quarter of jitter. The server's Retry-After can only lengthen it."""
    backoff = tenacity.wait_exponential(_FIRST_PAUSE_SECONDS, max=_FIRST_PAUSE_SECONDS * _MAX_PAUSE_GROWTH)
    asked_for = min(_last_error(state).retry_after, _MAX_RETRY_AFTER_SECONDS)
    return max(asked_for, backoff(state) * random.uniform(0.75, 1))


def _report(request: Request, state: tenacity.RetryCallState) -> None:
    cause = str(_last_error(state))
    logger.warning("model call will be tried again", cause=cause, seconds=round(state.upcoming_sleep, 1))
    if request.on_retry:
        request.on_retry(cause, state.upcoming_sleep)


def _last_error(state: tenacity.RetryCallState) -> TransientError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TransientError)
    return error
