"""Estimates the size of a history."""

from collections.abc import Iterable

from core.ports.model import Turn, UserTurn
from core.values import Visual

_PIXELS_PER_TOKEN = 750


def estimate_tokens(turns: Iterable[Turn]) -> int:
    """Counts three bytes to a token, since command output takes more tokens than prose."""
    texts = []
    visuals: list[Visual] = []
    for turn in turns:
        visuals += turn.visuals
        if isinstance(turn, UserTurn):
            texts.append(turn.text)
        else:
            texts.append(turn.reply.text)
            texts += map(str, turn.reply.reasoning.values())
            texts += [call.arguments for call in turn.reply.calls]
            texts += turn.results
    return sum(len(text.encode()) // 3 + 10 for text in texts) + sum(map(tokens_of, visuals))


def tokens_of(visual: Visual) -> int:
    return sum(picture.width * picture.height // _PIXELS_PER_TOKEN for picture in visual.pictures)
