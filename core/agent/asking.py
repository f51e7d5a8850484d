"""Sends the model the thread's history, shortened until it fits."""

import hashlib
from dataclasses import replace

from core.agent.context import estimate_tokens
from core.agent.fitting import fitted_turns, make_room, undo_cuts
from core.agent.patience import explaining_the_wait
from core.agent.prompt import build_prompt
from core.agent.runtime import Runtime
from core.errors import ContextOverflowError
from core.events import Reply
from core.ports.model import AssistantTurn, Request, Turn, UserTurn
from core.thread.task import Task
from core.values import Usage


async def ask_model(runtime: Runtime, task: Task, last_word: UserTurn | None = None) -> Reply:
    """With a `last_word`, the model must answer in words. The caller logs the reply."""
    state = runtime.state
    prompt = build_prompt(runtime.settings, state.briefing, runtime.sandbox.persistent_folders)
    max_tokens = runtime.settings.context_tokens
    if task.history_token_limit:
        max_tokens = min(max_tokens, task.history_token_limit)

    cut_before = runtime.history.cut
    was_refused = False
    while True:
        turns = await fitted_turns(runtime, max_tokens)
        seen_through = state.seq  # The log may grow while the model thinks.
        if last_word:
            turns.append(last_word)
        request = Request(
            prompt.whole,
            turns,
            runtime.toolset.specs,
            words_only=last_word is not None,
            from_the_team=prompt.from_the_team,
            tokens_before=0 if was_refused else task.last_input_tokens,
            cache_key=hashlib.sha256(runtime.thread.id.encode()).hexdigest(),
        )
        try:
            with explaining_the_wait(runtime) as on_retry:
                reply = await runtime.services.model.reply(replace(request, on_retry=on_retry))
        except ContextOverflowError as overflow:
            if not await make_room(runtime, request, overflow.window):
                await undo_cuts(runtime, cut_before)
                raise
            was_refused = True
        else:
            return reply.model_copy(update={"seen_through": seen_through, "usage": _usage_of(reply, request)})


def _usage_of(reply: Reply, request: Request) -> Usage:
    """Makes an estimate where the server does not count, or the limits on tokens would never be reached."""
    sent: list[Turn] = [UserTurn(request.prompt), *request.turns]
    counts = {
        "input_tokens": reply.usage.input_tokens or estimate_tokens(sent),
        "output_tokens": reply.usage.output_tokens or estimate_tokens([AssistantTurn(reply, [])]),
    }
    return reply.usage.model_copy(update=counts)
