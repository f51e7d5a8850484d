"""A request for approval, and what the votes on it come to."""

from dataclasses import dataclass, field
from datetime import datetime

from core.events import ApprovalDecided, ApprovalRequested, Message, Voted
from core.settings.channel_settings import ChannelSettings
from core.values import Person


@dataclass
class Approval:
    request: ApprovalRequested
    decision: ApprovalDecided | None = None
    remarks: list[Message] = field(default_factory=list)  # Written while it was open.
    _latest: dict[tuple[str, str], Voted] = field(default_factory=dict)

    @property
    def votes(self) -> list[Voted]:
        """Those that stand."""
        return [vote for vote in self._latest.values() if not vote.taken_back]

    def count(self, vote: Voted) -> None:
        earlier = self._latest.get((vote.by.id, vote.emoji))
        is_overtaken = earlier and earlier.sent_at and vote.sent_at and vote.sent_at < earlier.sent_at
        if vote.approval == self.request.seq and vote.at < self.request.expires_at and not is_overtaken:
            self._latest[vote.by.id, vote.emoji] = vote

    def decide(self, now: datetime, settings: ChannelSettings) -> ApprovalDecided | None:
        """By the settings of this moment, whatever they were when the card went up or a vote was made."""
        votes = [vote for vote in self.votes if self._still_counts(vote, settings.who_approves)]
        if against := _voters(votes, approving=False):
            return ApprovalDecided(approval=self.request.seq, outcome="denied", by=against)
        if len(in_favour := _voters(votes, approving=True)) >= settings.approvals:
            return ApprovalDecided(approval=self.request.seq, outcome="approved", by=in_favour)
        if now >= self.request.expires_at:
            return ApprovalDecided(approval=self.request.seq, outcome="expired")
        return None

    def _still_counts(self, vote: Voted, approvers: tuple[str, ...] | None) -> bool:
        if vote.standing:
            return vote.standing.is_among(approvers, vote.by)
        return approvers == self.request.approvers or vote.by.id in (approvers or ())


def _voters(votes: list[Voted], approving: bool) -> tuple[Person, ...]:
    return tuple({vote.by.id: vote.by for vote in votes if vote.approves == approving}.values())
