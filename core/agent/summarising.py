"""Has the model sum up its older steps before they are cut, since only it knows which of their facts still matter."""

from dataclasses import replace

import structlog

from core.agent import shortening
from core.agent.requests import build_request, usage_of
from core.agent.runtime import Runtime
from core.errors import ModelError
from core.events import Summarised
from core.ports.model import Model, UserTurn
from core.text.cutting import clip
from core.tools.done import answer_in

logger = structlog.get_logger()

_MAX_CHARACTERS = 6000
_ASK = (
    "[Your steps so far will be replaced by a summary, to save room. People's messages stay. Call no tool. Write that "
    "summary now, in at most {words} words, for yourself to go on from: what is done, what you found (with exact "
    "paths, names and numbers), what failed, and what is left.]"
)


async def summarise(runtime: Runtime, model: Model, max_tokens: int) -> bool:
    """Logs the summary and its cut. Returns False if there is none, so that the steps must be cut another way."""
    history = runtime.history
    first_kept = shortening.first_step_to_keep(history, max_tokens)
    if not first_kept:
        return False
    size = min(max_tokens // 2, _MAX_CHARACTERS)  # That is a sixth of the room.
    older = history.turns[: history.turns.index(first_kept)]
    request = await build_request(runtime, older, last_word=UserTurn(_ASK.format(words=size // 10)))
    try:
        reply = await model.reply(replace(request, has_spare=True))
    except ModelError as error:
        logger.warning("the model wrote no summary", cause=str(error))
        return False

    before = first_kept.reply.seq
    words = answer_in(reply, runtime.toolset) if reply.calls else reply.text  # Words beside a step are no summary.
    text = clip(words.strip(), size)
    summary = Summarised(before=before, text=text, usage=usage_of(reply, request), model=reply.model)
    if not text:
        await runtime.log.append(summary)  # It has cost something all the same.
        return False
    shrunk_before = max(history.cut.shrunk_before, before)
    await runtime.log.append(summary, shortening.copy_of(history.cut, before=before, shrunk_before=shrunk_before))
    return True
