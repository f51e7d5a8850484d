"""What a task or a channel has used, in words."""

from core.text.wording import count, duration
from core.values import Spend, Usage


def spend_in_words(spend: Spend) -> str:
    return f"{count(spend.steps, 'step')} · {duration(spend.seconds)} · {usage_in_words(spend.usage)}"


def usage_in_words(usage: Usage) -> str:
    tokens = count(usage.tokens, "token")
    if not usage.dollars:
        return tokens
    decimals = 2 if usage.dollars >= 0.1 else 4
    return f"{tokens} · ${usage.dollars:,.{decimals}f}"
