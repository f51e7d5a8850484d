"""The part of `shellhand doctor` that tries the model.

Many servers take a first request and refuse a later one, so it plays a whole task and a follow-up. Nothing is run.
"""

import asyncio

from bots.app.models import open_models
from bots.app.service import require_model
from bots.app.wiring import Wiring
from core.errors import ModelError
from core.events import Reply
from core.models.local.weights import check_extra, find_weights
from core.ports.model import ANSWER_DELIVERED, ENVIRONMENT_MODEL, AssistantTurn, Model, Request, Turn, UserTurn
from core.settings.environment import KEY_VARIABLES
from core.settings.model_access import check_keys
from core.text.wording import count, duration
from core.tools.done import Done
from core.tools.registry import AGENT_TOOLSET

_REPLY_SECONDS = 20
_MAX_REPLIES = 3  # The task is two steps and an answer.
_PROMPT = "This is a connection check. Be brief."
_TASK = "Run `mkdir check`. When that has ended, run `touch check/file`. Then answer with the word ready."
_FOLLOW_UP = "That was all of the check. Answer with the word bye."
_RESULT = "(no output)\n[exit 0]"


def models_to_try(wiring: Wiring) -> list[str]:
    """Returns the label of each model that some channel uses."""
    channels = wiring.channels
    labels = channels.model_labels_in_use
    is_wanted = wiring.settings.has_chosen_model or not labels
    return [ENVIRONMENT_MODEL, *labels] if is_wanted and not channels.defaults.model else labels


async def check_model(wiring: Wiring, label: str) -> str:
    settings = wiring.settings
    if settings.has_chat_token:
        require_model(wiring)
    check_keys(wiring.channels, settings.variables)
    is_local = label == ENVIRONMENT_MODEL and settings.uses_local_model
    weights = None
    if is_local:
        check_extra()
        weights = find_weights(settings.shellhand_cache)
        if not weights:
            return f"none is set, so the first question downloads a small one. {KEY_VARIABLES} gives a stronger one"
    async with open_models(settings, wiring.channels, weights) as models:
        model = models.get(label)
        steps = await _Rehearsal(model, None if is_local else _REPLY_SECONDS).play()
    if not steps:
        return f"{model.name} answers a task and a follow-up, though it ran no command when asked to"
    return f"{model.name} answers a task of {count(steps, 'step')} and a follow-up"


class _Rehearsal:
    def __init__(self, model: Model, reply_seconds: float | None) -> None:
        self._model = model
        self._reply_seconds = reply_seconds
        self._turns: list[Turn] = [UserTurn(_TASK)]
        self._last_failure: str | None = None

    async def play(self) -> int:
        """Returns the number of steps that the model took."""
        steps = 0
        for _ in range(_MAX_REPLIES):
            reply = await self._take_turn()
            actions = [call for call in reply.calls if call.name != Done.name]
            steps += len(actions)
            if not actions and not reply.is_commentary:
                break
        self._turns.append(UserTurn(_FOLLOW_UP))
        await self._take_turn()
        return steps

    async def _take_turn(self) -> Reply:
        for _ in range(_MAX_REPLIES):
            reply = await self._ask()
            if reply.calls or reply.text:
                results = [ANSWER_DELIVERED if call.name == Done.name else _RESULT for call in reply.calls]
                self._turns.append(AssistantTurn(reply, results))
                return reply
            self._turns.append(UserTurn("Your reply was empty. Try again."))
        raise ModelError(f"{self._model.name} gives only replies that are empty, cut off or filtered.")

    async def _ask(self) -> Reply:
        self._last_failure = None
        request = Request(_PROMPT, self._turns, AGENT_TOOLSET.specs, on_retry=self._note_failure)
        try:
            async with asyncio.timeout(self._reply_seconds):
                return await self._model.reply(request)
        except TimeoutError:
            silence = (
                f"The model's server did not answer within {duration(_REPLY_SECONDS)}. It may hang, or still be "
                "loading the model. Check its address, and try again."
            )
            raise ModelError(self._last_failure or silence) from None

    def _note_failure(self, cause: str, _pause_seconds: float) -> None:
        self._last_failure = cause
