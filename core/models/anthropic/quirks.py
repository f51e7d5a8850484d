"""What older models and gateways of the Messages API refuse, and how a request is mended for them."""

from collections.abc import Callable

from core.models.anthropic.reply import THINKING_BLOCKS
from core.models.endpoint import Quirk, refused_parameter, without
from core.models.server import Json

_FEW_TOKENS = 8192
_THINKING_BUDGET = 4096


def _each_content(body: Json, mend: Callable[[list[Json]], list[Json]]) -> Json:
    return {**body, "messages": [{**message, "content": mend(message["content"])} for message in body["messages"]]}


def _drop_thinking(body: Json) -> Json:
    def other_blocks(blocks: list[Json]) -> list[Json]:
        return [block for block in blocks if block["type"] not in THINKING_BLOCKS]

    return _each_content(without(body, "thinking"), other_blocks)


def _drop_cache_marks(body: Json) -> Json:
    def unmarked(blocks: list[Json]) -> list[Json]:
        return [without(block, "cache_control") for block in blocks]

    return {**_each_content(body, unmarked), "system": unmarked(body["system"])}


MESSAGES_QUIRKS = (
    refused_parameter("tool_choice"),
    Quirk("no cache marks", "cache_control", _drop_cache_marks),
    Quirk(
        "shorter replies",
        r"max_tokens\W+\d+ > \d+|max_tokens\b.{0,40}(?:range|less than|at most)",
        lambda body: {**body, "max_tokens": _FEW_TOKENS},
    ),
    Quirk(
        "a budget for thinking",
        "adaptive",
        lambda body: {**body, "thinking": {"type": "enabled", "budget_tokens": _THINKING_BUDGET}},
    ),
    Quirk(
        "no thinking",
        r"(?:not|n't) support (?:\w+ )?thinking|thinking\W+(?:is not supported|extra inputs)|unknown.{0,20}thinking",
        _drop_thinking,
    ),
    # With a budget, each reply since the last question must start with thinking. Another model's reply has none.
    Quirk(
        "no thinking after a reply without any",
        r"expected \W*thinking|must start with a thinking|thinking\b.{0,40}must be passed back",
        _drop_thinking,
        is_lasting=False,
    ),
)
