"""What `serve` and `worker` share: their start-up checks, their log, and how they end."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from signal import SIGINT, SIGTERM

import structlog

from bots.app.wiring import Wiring
from core.errors import SandboxError, SettingsError
from core.events import ApprovalDecided, ApprovalRequested, Ending, Failed, TaskStarted
from core.settings.environment import KEY_VARIABLES
from core.settings.model_access import check_keys
from core.text.cutting import one_line
from core.thread.bus import Signal
from sandboxes.providers.registry import engine_problems

logger = structlog.get_logger()

_HANDOVER_SECONDS = 4


def require_model(wiring: Wiring) -> None:
    """The small model is for a first try in the console. It must not come to run a team's commands by accident."""
    channels = wiring.channels
    check_keys(channels, wiring.settings.variables)
    if wiring.settings.has_chosen_model or channels.model_labels_in_use:
        return
    if label := next(iter(channels.named.models), None):
        raise SettingsError(f'No channel uses a model. In shellhand.toml, put model = "{label}" under [defaults].')
    raise SettingsError(
        f"No model is set. Put {KEY_VARIABLES} in .env, or OPENAI_BASE_URL and SHELLHAND_MODEL for another server. "
        "SHELLHAND_MODEL=local chooses the small local model, which is too weak for real work."
    )


def prepare_sandboxes(wiring: Wiring) -> None:
    for warning in wiring.check_sandboxes(wiring.channels.all, wiring.has_workers):
        logger.warning(warning)
    if any(map(wiring.is_local, wiring.channels.all.values())):
        try:
            wiring.prepare_image()
        except SandboxError as error:  # Channels that have an SSH host can do without.
            logger.error("no local sandboxes", cause=str(error))
    for kind, problem in engine_problems(wiring.channels.all.values(), wiring.settings).items():
        logger.error(f"no {kind} sandboxes", cause=problem)


def run_until_signalled(work: Callable[[], Awaitable[None]]) -> None:
    async def main() -> None:
        this_task = asyncio.current_task()
        assert this_task

        def end() -> None:
            # Whatever hangs on the way out, such as a database that is down, is safe to cut off.
            deadline = threading.Timer(_HANDOVER_SECONDS, os._exit, [0])
            deadline.daemon = True
            deadline.start()
            this_task.cancel()

        for number in (SIGTERM, SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, end)
        await work()

    with suppress(asyncio.CancelledError):
        asyncio.run(main())
    logger.info("ended; any command that was running goes on")


def log_task(signal: Signal) -> None:
    event = signal.event
    if isinstance(event, Failed) and event.text:
        logger.warning(
            "failed", channel=signal.thread.channel, thread=signal.thread.id, cause=one_line(event.text, 300)
        )
    elif isinstance(event, TaskStarted | ApprovalRequested | ApprovalDecided | Ending):
        logger.info(event.type.replace("_", " "), channel=signal.thread.channel, thread=signal.thread.id)
