"""The daily cap on what a channel's schedules and triggers spend."""

from core.settings.channel_settings import ChannelSettings
from core.store.transaction import Transaction
from core.text.wording import count
from core.values import Person


def reached_cap(db: Transaction, channel: str, settings: ChannelSettings) -> str | None:
    """Returns a clause that says so, if it is reached."""
    if db.spending.today(channel).tokens >= settings.daily_tokens:
        return f"this channel has used its {count(settings.daily_tokens, 'token')} for today, by UTC (daily_tokens)"
    if db.ledger.standing_tokens_today(channel) < settings.standing_limit:
        return None
    tokens = count(settings.standing_limit, "token")
    return f"this channel's schedules and triggers have used their {tokens} for today, by UTC (standing_daily_tokens)"


def reached_limit_of(db: Transaction, owner: Person | None, settings: ChannelSettings) -> str | None:
    limit = settings.person_daily_tokens
    if not owner or not limit or db.ledger.tokens_today(owner.id) < limit:
        return None
    return f"its owner, {owner.name}, has used their {count(limit, 'token')} for today, by UTC (person_daily_tokens)"
