"""Notices a server that cuts a long prompt and answers as if it had read it all, as Ollama does."""

import json
import re

from core.errors import ContextOverflowError
from core.events import Reply
from core.ports.model import Model, Request, UserTurn

# No tokenizer in use joins two of these into one token.
_PIECE = re.compile(r"[^\r\n\w]?[^\W\d]+|\d{1,3}| ?[^\s\w]+[\r\n]*|\s*[\r\n]+|\s+")
_CHARACTERS_IN_A_TOKEN = 4  # As a rule.
_FAR_BELOW = 0.75
_SMALLEST_WINDOW, _SLACK = 512, 4


class UncutModel:
    def __init__(self, model: Model) -> None:
        self._model, self.name = model, model.name

    async def reply(self, request: Request) -> Reply:
        reply = await self._model.reply(request)
        counted = reply.usage.input_tokens
        if counted < _SMALLEST_WINDOW - _SLACK or reply.usage.cached_tokens > counted:
            return reply
        fixed = request.prompt + "".join(json.dumps(tool.declaration) for tool in request.tools)
        least, likely = _estimates(fixed + _history(request))
        if counted >= likely:
            return reply
        is_short = counted < least * _FAR_BELOW
        if _is_at_a_window(counted):
            if is_short or counted <= request.tokens_before:
                raise _overflow(counted)
            # It may be there by chance. The loop asks again with one more line, and a true count grows by that.
            return Reply(usage=reply.usage)
        # A server that drops old messages keeps the prompt. A count that is below even that is of something else.
        has_the_prompt = counted >= _estimates(fixed)[0] * _FAR_BELOW
        if has_the_prompt and (is_short or counted < request.tokens_before):
            raise _overflow(counted)
        return reply


def _overflow(counted: int) -> ContextOverflowError:
    window = 1 << (counted - 1).bit_length()
    return ContextOverflowError(
        f"This does not fit in the model's window of about {window:,} tokens, and its server cuts what is over "
        "without a word. On Ollama, raise OLLAMA_CONTEXT_LENGTH to 32768 or more.",
        window,
    )


def _estimates(text: str) -> tuple[int, int]:
    """The fewest tokens that it can have, and as many as it may well have."""
    pieces, by_length = _PIECE.subn("", text)[1], len(text) // _CHARACTERS_IN_A_TOKEN
    return min(pieces, by_length), max(pieces, by_length)


def _history(request: Request) -> str:
    texts = []
    for turn in request.turns:
        if isinstance(turn, UserTurn):
            texts.append(turn.text)
        else:
            texts += [turn.reply.text, *(call.arguments for call in turn.reply.calls), *turn.results]
    return "\n".join(texts)


def _is_at_a_window(counted: int) -> bool:
    """Windows are powers of two. Ollama fills all of one, or else half of it and two or three tokens more."""
    return any(abs(counted - 2**power) <= _SLACK for power in range(9, 21))
