"""The limits on spending. Each function returns the words for the thread, if its limit is reached."""

from core.settings.channel_settings import ChannelSettings
from core.text.wording import count, duration
from core.values import Spend, Usage


def task_limit(spend: Spend, settings: ChannelSettings) -> str | None:
    if spend.steps >= settings.max_steps:
        limit = f"{count(settings.max_steps, 'step')} (max_steps)"
    elif spend.seconds >= settings.max_seconds:
        limit = f"{duration(settings.max_seconds)} (max_seconds)"
    elif spend.usage.tokens >= settings.max_tokens:
        limit = f"{count(settings.max_tokens, 'token')} (max_tokens)"
    else:
        return None
    return f"I reached the limit of {limit}. Say !continue, or reply here, and I will go on."


def daily_limit(today: Usage, settings: ChannelSettings) -> str | None:
    if today.tokens < settings.daily_tokens:
        return None
    return (
        f"This channel has reached its daily limit of {count(settings.daily_tokens, 'token')} (daily_tokens). "
        "Say !continue after midnight UTC, or once that setting is raised. !run and !keys still work."
    )
