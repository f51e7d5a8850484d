"""What a task or a channel has used, in words."""

from core.text.wording import count, duration
from core.values import Spend, Usage


def spend_in_words(spend: Spend) -> str:
    return f"{count(spend.steps, 'step')} · {duration(spend.seconds)} · {usage_in_words(spend.usage)}"


def usage_in_words(usage: Usage) -> str:
    tokens = count(usage.tokens, "token")
    return f"{tokens} · {dollars_in_words(usage.dollars)}" if usage.dollars else tokens


def tokens_in_and_out(usage: Usage) -> str:
    return f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"


def dollars_in_words(dollars: float) -> str:
    decimals = 2 if dollars >= 0.1 else 4
    return f"${dollars:,.{decimals}f}"
