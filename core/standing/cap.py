"""The daily cap on what a channel's schedules and triggers spend."""

from core.settings.channel_settings import ChannelSettings
from core.store.transaction import Transaction
from core.text.wording import count


def reached_cap(db: Transaction, channel: str, settings: ChannelSettings) -> str | None:
    """Returns a clause that says so, if it is reached."""
    if db.ledger.standing_tokens_today(channel) < settings.standing_limit:
        return None
    tokens = count(settings.standing_limit, "token")
    return f"this channel's schedules and triggers have used their {tokens} for today, by UTC (standing_daily_tokens)"
