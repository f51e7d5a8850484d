"""How long to wait before a platform is tried again."""

from tenacity import RetryCallState
from tenacity.wait import wait_base

from core.errors import ChatUnavailableError


class WaitAsAsked(wait_base):
    """Waits as long as the platform has asked for, or else as long as the fallback says."""

    def __init__(self, fallback: wait_base) -> None:
        self._fallback = fallback

    def __call__(self, retry_state: RetryCallState) -> float:
        error = retry_state.outcome.exception() if retry_state.outcome else None
        if isinstance(error, ChatUnavailableError) and error.retry_after:
            return error.retry_after
        return self._fallback(retry_state)
