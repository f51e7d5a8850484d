"""Sends the model the thread's history, shortened until it fits."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from core.agent import shortening
from core.agent.context import build_turns, estimate_tokens
from core.agent.patience import explaining_the_wait
from core.agent.prompt import build_prompt
from core.agent.runtime import Runtime
from core.errors import ContextOverflowError
from core.events import Event, HistoryShortened, Reply
from core.ports.model import AssistantTurn, Request, Turn, UserTurn
from core.thread.task import Task
from core.values import Usage

_MIN_HISTORY_TOKENS = 500


async def ask_model(runtime: Runtime, task: Task, last_word: UserTurn | None = None) -> Reply:
    """With a `last_word`, the model must answer in words. The caller logs the reply."""
    state = runtime.state
    prompt = build_prompt(runtime.settings, state.briefing, runtime.sandbox.persistent_folders)
    max_tokens = runtime.settings.context_tokens
    if task.history_token_limit:
        max_tokens = min(max_tokens, task.history_token_limit)

    turns = build_turns(state.events)
    cut = shortening.cut_to_fit(state.events, max_tokens) if shortening.is_too_long(turns, max_tokens) else None
    while True:
        if cut:
            await runtime.log.append(cut)
            turns = build_turns(state.events)
        seen_through = state.seq  # The log may grow while the model thinks.
        if last_word:
            turns.append(last_word)
        request = Request(
            prompt.whole,
            turns,
            runtime.toolset.specs,
            words_only=last_word is not None,
            from_the_team=prompt.from_the_team,
            tokens_before=task.last_input_tokens,
            cache_key=hashlib.sha256(runtime.thread.id.encode()).hexdigest(),
        )
        try:
            with explaining_the_wait(runtime) as on_retry:
                reply = await runtime.services.model.reply(replace(request, on_retry=on_retry))
        except ContextOverflowError as overflow:
            cut = _cut_after_overflow(state.events, request, overflow.window)
            if not cut:
                raise
        else:
            return reply.model_copy(update={"seen_through": seen_through, "usage": _usage_of(reply, request)})


def _cut_after_overflow(events: Sequence[Event], request: Request, window: int | None) -> HistoryShortened | None:
    """Cuts the history to half its size at once, since every try that is refused takes time."""
    max_tokens = estimate_tokens(request.turns) * 9 // 10
    room = _room_for_history(request, window) if window else None
    if room:
        max_tokens = min(max_tokens, room)
    cut = shortening.cut_to_fit(events, max_tokens) or shortening.next_cut(events)
    return cut.model_copy(update={"room": room}) if cut else None


def _room_for_history(request: Request, window: int) -> int:
    """Returns the tokens that are left of the window beside the prompt and the tools."""
    fixed_characters = len(request.prompt) + sum(len(json.dumps(tool.declaration)) for tool in request.tools)
    return max(window - fixed_characters // 4, _MIN_HISTORY_TOKENS)


def _usage_of(reply: Reply, request: Request) -> Usage:
    """Makes an estimate where the server does not count, or the limits on tokens would never be reached."""
    sent: list[Turn] = [UserTurn(request.prompt), *request.turns]
    counts = {
        "input_tokens": reply.usage.input_tokens or estimate_tokens(sent),
        "output_tokens": reply.usage.output_tokens or estimate_tokens([AssistantTurn(reply, [])]),
    }
    return reply.usage.model_copy(update=counts)
