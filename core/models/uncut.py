"""Notices a server that cuts a long prompt and answers as if it had read it all, as Ollama does."""

import json
import re
from functools import lru_cache
from typing import NamedTuple

from core.errors import ContextOverflowError
from core.events import Reply
from core.models.translation import Translator
from core.ports.model import AssistantTurn, Model, Request, Turn, UserTurn

# No tokenizer in use joins two such pieces into one token.
_PIECE = re.compile(r"[^\r\n\w]?[^\W\d]+|\d{1,3}| ?[^\s\w]+[\r\n]*|\s*[\r\n]+|\s+")
_CHARACTERS_PER_TOKEN = 4  # This is a rule of thumb.
_MIN_SHARE_OF_ESTIMATE = 0.75  # A count below this share of the lower estimate can't be of the whole text.
_MIN_WINDOW = 512
_TOLERANCE_TOKENS = 4


class _Size(NamedTuple):
    pieces: int
    characters: int


class UncutModel:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._translator = Translator(lambda turn, _blobs: [_measure(_text_of(turn))])
        self.name = model.name

    async def reply(self, request: Request) -> Reply:
        reply = await self._model.reply(request)
        counted = reply.usage.input_tokens
        if counted < _MIN_WINDOW - _TOLERANCE_TOKENS or reply.usage.cached_tokens > counted:
            return reply
        if reply.cut_off and reply.usage.output_tokens < counted and _is_window_size(reply.usage.tokens):
            raise _overflow_error(reply.usage.tokens)  # The prompt fits, but leaves no room for the reply.
        preamble = _measure_preamble(request.prompt + "".join(json.dumps(tool.declaration) for tool in request.tools))
        lower, upper = _estimate_tokens([preamble, *self._translator.items_of(request)])
        if counted >= upper:
            return reply
        tokens_before = 0 if _may_drop_reasoning(request) else request.tokens_before
        is_short = counted < lower * _MIN_SHARE_OF_ESTIMATE
        if _is_window_size(counted):
            if is_short or counted <= tokens_before:
                raise _overflow_error(counted)
            # The count may match by chance. The loop asks again with one more line, and a true count then grows.
            return Reply(usage=reply.usage)
        # A server that drops old messages keeps the prompt. A count below even that measures something else.
        has_the_prompt = counted >= _estimate_tokens([preamble])[0] * _MIN_SHARE_OF_ESTIMATE
        if has_the_prompt and (is_short or counted < tokens_before):
            raise _overflow_error(counted)
        return reply


def _may_drop_reasoning(request: Request) -> bool:
    """Chat templates leave out the reasoning from before the last user's turn, so a true count may then fall."""
    has_reasoning = any(
        turn.reply.reasoning or turn.reply.items for turn in request.turns if isinstance(turn, AssistantTurn)
    )
    return has_reasoning and isinstance(request.turns[-1], UserTurn)


def _overflow_error(counted: int) -> ContextOverflowError:
    window = 1 << (counted - 1).bit_length()
    return ContextOverflowError(
        f"This does not fit in the model's window of about {window:,} tokens, and its server cuts what is over "
        "without a word. Raise the window to 32768 or more. On Ollama, that is OLLAMA_CONTEXT_LENGTH.",
        window,
    )


def _estimate_tokens(sizes: list[_Size]) -> tuple[int, int]:
    """Returns a lower and an upper estimate of the number of tokens in texts of these sizes."""
    pieces = sum(size.pieces for size in sizes)
    by_length = sum(size.characters for size in sizes) // _CHARACTERS_PER_TOKEN
    return min(pieces, by_length), max(pieces, by_length)


def _measure(text: str) -> _Size:
    _, pieces = _PIECE.subn("", text)
    return _Size(pieces, len(text))


_measure_preamble = lru_cache(maxsize=256)(_measure)


def _text_of(turn: Turn) -> str:
    if isinstance(turn, UserTurn):
        return f"{turn.text}\n"
    return "\n".join([turn.reply.text, *(call.arguments for call in turn.reply.calls), *turn.results, ""])


def _is_window_size(counted: int) -> bool:
    """Windows are powers of two. Ollama fills a whole window, or else half a window and two or three tokens more."""
    return any(abs(counted - 2**power) <= _TOLERANCE_TOKENS for power in range(9, 21))
