"""Waiting for a state that a container engine does not announce."""

from collections.abc import Awaitable, Callable

from tenacity import AsyncRetrying, retry_if_not_result, stop_after_attempt, stop_never, wait_fixed


async def poll_until(
    condition: Callable[[], Awaitable[bool]], *, every_seconds: float, max_attempts: int | None = None
) -> bool:
    """Returns True once the condition holds, or False if the attempts run out. An exception ends the wait."""
    polling = AsyncRetrying(
        retry=retry_if_not_result(bool),
        wait=wait_fixed(every_seconds),
        stop=stop_after_attempt(max_attempts) if max_attempts else stop_never,
        retry_error_callback=lambda _: False,
    )
    return await polling(condition)
