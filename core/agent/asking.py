"""Sends the thread's history, shortened until it fits, to the first of the channel's models that answers."""

from collections import deque
from dataclasses import dataclass, replace

from core.agent.fitting import fitted_turns, make_room, undo_cuts
from core.agent.patience import explaining_the_wait
from core.agent.requests import build_request, usage_of
from core.agent.runtime import Runtime
from core.errors import ContextOverflowError, ModelError, OutageError
from core.events import ModelSwitched, Reply
from core.ports.model import Model, RetryListener, UserTurn
from core.thread.lineup import lineup, reason_to_move_on
from core.thread.task import Task


@dataclass(frozen=True)
class _Try:
    """How one model is asked."""

    model: Model
    last_word: UserTurn | None
    has_spare: bool
    is_spare: bool
    on_retry: RetryListener


async def ask_model(runtime: Runtime, task: Task, last_word: UserTurn | None = None) -> Reply:
    """With a `last_word`, the model must answer in words. The caller logs the reply."""
    labels = lineup(runtime.state, runtime.settings)
    models = {label: runtime.services.models(label) for label in labels}  # The settings may change during a wait.
    usual = labels[0]
    waiting = deque(labels)
    failures: dict[str, str] = {}
    if len(labels) > 1 and (reason := reason_to_move_on(task)):
        failures[usual] = reason
        waiting.rotate(-1)

    with explaining_the_wait(runtime) as on_retry:
        while waiting:
            label = waiting.popleft()
            attempt = _Try(models[label], last_word, bool(waiting), label != usual, on_retry)
            try:
                reply = await _ask(runtime, task, attempt)
            except ModelError as error:
                if len(labels) == 1:
                    raise
                if isinstance(error, OutageError) and attempt.has_spare and label not in failures:
                    waiting.append(label)  # It has had only a few tries, and the spares may fail too.
                failures[label] = str(error)
                continue
            if attempt.is_spare:
                await runtime.log.append(_switch(task, usual, label, failures[usual]))
            return reply
    raise ModelError("\n".join(["Every model failed.", *(f"{label}: {cause}" for label, cause in failures.items())]))


def _switch(task: Task, failed: str, spare: str, reason: str) -> ModelSwitched:
    is_repeat = any((switch.failed, switch.model) == (failed, spare) for switch in task.switches)
    return ModelSwitched(failed=failed, model=spare, reason=reason, is_repeat=is_repeat)


async def _ask(runtime: Runtime, task: Task, attempt: _Try) -> Reply:
    max_tokens = runtime.settings.context_tokens
    if task.history_token_limit:
        max_tokens = min(max_tokens, task.history_token_limit)
    # A task that is at its limit pays for no summary. Nor is one tried again, since the server may have refused it.
    summariser = None if attempt.last_word else attempt.model
    turns = await fitted_turns(runtime, max_tokens, summariser)
    cut_before = runtime.history.cut
    tokens_before = 0 if attempt.is_spare else task.last_input_tokens
    while True:
        seen_through = runtime.state.seq  # The log may grow while the model thinks.
        request = await build_request(runtime, turns, attempt.last_word)
        request = replace(request, tokens_before=tokens_before, has_spare=attempt.has_spare, on_retry=attempt.on_retry)
        try:
            reply = await attempt.model.reply(request)
        except ContextOverflowError as overflow:
            if not await make_room(runtime, request, overflow.window, summariser):
                await undo_cuts(runtime, cut_before)
                raise
            summariser = None
            tokens_before = 0
            turns = await fitted_turns(runtime, max_tokens, summariser)
        else:
            return reply.model_copy(update={"seen_through": seen_through, "usage": usage_of(reply, request)})
