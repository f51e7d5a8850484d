"""The limits on spending. A limit that is reached is returned as the words for the thread."""

from core.settings.channel_settings import ChannelSettings
from core.text.wording import count, duration
from core.values import Spend, Usage

_HOW_TO_GO_ON = "Say !continue, or reply here, and I will go on."


def task_limit(spend: Spend, settings: ChannelSettings) -> str | None:
    if spend.steps >= settings.max_steps:
        limit = f"{count(settings.max_steps, 'step')} (max_steps)"
    elif spend.seconds >= settings.max_seconds:
        limit = _time_limit(settings)
    elif spend.usage.tokens >= settings.max_tokens:
        limit = f"{count(settings.max_tokens, 'token')} (max_tokens)"
    else:
        return None
    return f"I reached the limit of {limit}. {_HOW_TO_GO_ON}"


def seconds_to_wait(spend: Spend, settings: ChannelSettings, min_grace: float) -> float:
    """Returns how long the model may take. A reply that is nearly there at `max_seconds` is worth a little more."""
    left = max(settings.max_seconds - spend.seconds, 0)
    return left + max(settings.max_seconds / 10, min_grace)


def waited_too_long(settings: ChannelSettings) -> str:
    return f"I reached the limit of {_time_limit(settings)} while waiting for the model. {_HOW_TO_GO_ON}"


def _time_limit(settings: ChannelSettings) -> str:
    return f"{duration(settings.max_seconds)} (max_seconds)"


def daily_limit(today: Usage, settings: ChannelSettings) -> str | None:
    if today.tokens < settings.daily_tokens:
        return None
    return (
        f"This channel has reached its daily limit of {count(settings.daily_tokens, 'token')} (daily_tokens). "
        "Say !continue after midnight UTC, or once that setting is raised. !run and !keys still work."
    )


def personal_limit(name: str, tokens_today: int, limit: int) -> str | None:
    if tokens_today < limit:
        return None
    return (
        f"{name} has reached one person's daily limit of {count(limit, 'token')} (person_daily_tokens). "
        "Say !continue after midnight UTC, or once that setting is raised. !run and !keys still work."
    )
