"""Builds a request to the model."""

import hashlib
from collections.abc import Sequence

from core.agent.prompt import build_prompt
from core.agent.runtime import Runtime
from core.agent.tokens import estimate_tokens
from core.events import Reply
from core.ports.model import AssistantTurn, Request, ToolSpec, Turn, UserTurn
from core.settings.network import PUBLIC
from core.values import ThreadKind, Usage


async def build_request(runtime: Runtime, turns: Sequence[Turn], last_word: UserTurn | None) -> Request:
    """With a `last_word`, the model must answer in words."""
    settings = runtime.settings
    prompt = build_prompt(settings, runtime.state.briefing, runtime.state.equipment)
    tools = [tool for tool in runtime.toolset.specs if can_work(tool, runtime, bool(runtime.state.skills))]
    visuals = [visual for turn in turns for visual in turn.visuals] if runtime.history.visuals else []
    return Request(
        prompt.whole,
        [*turns, last_word] if last_word else turns,
        tools,
        blobs=await runtime.gallery.blobs_of(visuals),
        words_only=last_word is not None,
        from_the_team=prompt.from_the_team,
        cache_key=hashlib.sha256(runtime.thread.id.encode()).hexdigest(),
    )


def can_work(tool: ToolSpec, runtime: Runtime, has_skills: bool) -> bool:
    match tool.needs:
        case "web":
            return PUBLIC in runtime.settings.network
        case "people":
            return runtime.services.is_attended
        case "chat":
            return runtime.thread.main.kind is ThreadKind.CHAT
        case "skills":
            return has_skills
    return True  # Only the model's own adapter knows whether it has eyes.


def usage_of(reply: Reply, request: Request) -> Usage:
    """Makes an estimate where the server does not count, or the limits on tokens would never be reached."""
    sent: list[Turn] = [UserTurn(request.prompt), *request.turns]
    counts = {
        "input_tokens": reply.usage.input_tokens or estimate_tokens(sent),
        "output_tokens": reply.usage.output_tokens or estimate_tokens([AssistantTurn(reply, [])]),
    }
    return reply.usage.model_copy(update=counts)
