"""Who may approve a card, and by when. That is the same for a step's card and for a held write's."""

from datetime import UTC, datetime, timedelta
from typing import TypedDict

from core.events import Message
from core.settings.channel_settings import ChannelSettings
from core.thread.attention import called_to_card
from core.values import Person


class CardTerms(TypedDict):
    """These are fields of `ApprovalRequested`."""

    approvers: tuple[str, ...] | None
    excluded: Person | None
    notifies: tuple[str, ...]
    needed: int
    expires_at: datetime


def card_terms(question: Message | None, settings: ChannelSettings) -> CardTerms:
    """`question` is that of the task that needs the card, if any task does."""
    asker = question.asker if question else None
    return CardTerms(
        approvers=settings.who_approves,
        excluded=None if settings.self_approval else asker,
        notifies=called_to_card(asker, bool(question and question.call), settings),
        needed=settings.approvals,
        expires_at=datetime.now(UTC) + timedelta(seconds=settings.approval_timeout),
    )
