"""Limits on spending. Each function gives the words for the thread, if its limit is reached."""

from datetime import UTC, datetime

from core.settings.channel_settings import ChannelSettings
from core.text.wording import count, duration
from core.thread.log import Task
from core.values import Usage


def task_limit(task: Task, settings: ChannelSettings) -> str | None:
    spend = task.spend(datetime.now(UTC))
    limits = {
        f"{count(settings.max_steps, 'step')} (max_steps)": spend.steps >= settings.max_steps,
        f"{duration(settings.max_seconds)} (max_seconds)": spend.seconds >= settings.max_seconds,
        f"{count(settings.max_tokens, 'token')} (max_tokens)": spend.usage.tokens >= settings.max_tokens,
    }
    reached = next((limit for limit, is_reached in limits.items() if is_reached), None)
    return reached and f"I reached the limit of {reached}. Say !continue, or reply here, and I will go on."


def daily_limit(today: Usage, settings: ChannelSettings) -> str | None:
    if today.tokens < settings.daily_tokens:
        return None
    return (
        f"This channel has reached its daily limit of {count(settings.daily_tokens, 'token')} (daily_tokens). "
        "Say !continue after midnight UTC, or once that setting is raised. !run and !keys still work."
    )
