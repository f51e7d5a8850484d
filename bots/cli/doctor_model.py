"""The part of `shellhand doctor` that tries the model."""

from bots.app.service import require_model
from bots.app.wiring import Wiring
from core.models.local.weights import check_extra, find_weights
from core.ports.model import Request, UserTurn
from core.tools.registry import AGENT_TOOLSET


async def check_model(wiring: Wiring) -> str:
    if wiring.settings.has_chat_token:
        require_model(wiring.settings)
    if wiring.settings.uses_local_model:
        check_extra()
        if not find_weights(wiring.settings.shellhand_cache):
            return "none is set, so the first question downloads a small one. OPENAI_API_KEY gives a stronger one"
    async with wiring.model() as model:
        await model.reply(Request("This is a connection check.", [UserTurn("Hello")], AGENT_TOOLSET.specs))
    return f"{model.name} answers"
