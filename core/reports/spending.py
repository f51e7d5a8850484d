"""What a task or a channel has used, in words."""

from core.text.wording import count, duration
from core.values import Spend, Usage


def spend_in_words(spend: Spend) -> str:
    return f"{count(spend.steps, 'step')} · {duration(spend.seconds)} · {usage_in_words(spend.usage)}"


def usage_in_words(usage: Usage) -> str:
    money = f" · ${usage.dollars:,.{2 if usage.dollars >= 0.1 else 4}f}" if usage.dollars else ""
    return count(usage.tokens, "token") + money
