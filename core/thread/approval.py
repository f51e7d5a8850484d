"""A request for approval, and what the votes on it come to."""

from dataclasses import dataclass, field
from datetime import datetime

from core.events import ApprovalDecided, ApprovalRequested, Message, Voted
from core.settings.channel_settings import ChannelSettings
from core.text.cutting import clip
from core.values import Person

_MAX_REMARKS = 3


@dataclass
class Approval:
    request: ApprovalRequested
    asker: Person | None = None
    decision: ApprovalDecided | None = None
    remarks: list[Message] = field(default_factory=list)  # People wrote these while the card was open.
    answered_through: int = 0  # The remarks up to this seq have been handed to an aside.
    _latest_votes: dict[tuple[str, str], Voted] = field(default_factory=dict)  # The key is a person's id and an emoji.

    @property
    def id(self) -> int:
        return self.request.seq

    @property
    def is_open(self) -> bool:
        return self.decision is None

    @property
    def votes(self) -> list[Voted]:
        return [vote for vote in self._latest_votes.values() if not vote.taken_back]

    @property
    def new_remarks(self) -> list[Message]:
        return [remark for remark in self.remarks if remark.seq > self.answered_through and not remark.edits]

    @property
    def denial(self) -> str:
        """Says why the action did not happen, with what people wrote meanwhile."""
        assert self.decision
        who = " and ".join(person.name for person in self.decision.by)
        if self.decision.outcome == "withdrawn":
            return f"stopped by {who}." if who else f"withdrawn, since {self.decision.cause or 'its task failed'}."
        verdict = f"denied by {who}." if who else "denied, because nobody approved it in time."
        latest = self.remarks[-_MAX_REMARKS:]
        return " ".join([verdict, *(f"{each.author.name} wrote: {clip(each.text, 500)!r}." for each in latest)])

    def seconds_left(self, now: datetime) -> float:
        return (self.request.expires_at - now).total_seconds()

    def count(self, vote: Voted) -> None:
        key = (vote.by.id, vote.emoji)
        if vote.at < self.request.expires_at and not _is_outdated(vote, self._latest_votes.get(key)):
            self._latest_votes[key] = vote

    def decide(self, now: datetime, settings: ChannelSettings) -> ApprovalDecided | None:
        """Goes by the settings of this moment, whatever they were when the card went up or a vote was made."""
        votes = [vote for vote in self.votes if self._still_counts(vote, settings.who_approves)]
        against = _voters(votes, approving=False)
        if self.asker and not settings.self_approval:
            votes = [vote for vote in votes if vote.by.id != self.asker.id]
        in_favour = _voters(votes, approving=True)
        if against:
            return ApprovalDecided(approval=self.id, outcome="denied", by=against)
        if len(in_favour) >= settings.approvals:
            for_all = _voters([vote for vote in votes if vote.repeats], approving=True)
            stands = bool(self.request.kinds) and len(for_all) >= settings.approvals
            return ApprovalDecided(approval=self.id, outcome="approved", by=in_favour, stands=stands)
        if now >= self.request.expires_at:
            return ApprovalDecided(approval=self.id, outcome="expired")
        return None

    def _still_counts(self, vote: Voted, approvers: tuple[str, ...] | None) -> bool:
        if vote.membership:
            return vote.membership.is_among(approvers, vote.by)
        # The voter's roles are not known, but they were an approver when the card went up.
        return approvers == self.request.approvers or vote.by.id in (approvers or ())


def _is_outdated(vote: Voted, counted: Voted | None) -> bool:
    """A platform may deliver a reaction after its removal."""
    if not counted or not counted.sent_at or not vote.sent_at:
        return False
    return vote.sent_at < counted.sent_at


def _voters(votes: list[Voted], approving: bool) -> tuple[Person, ...]:
    by_id = {vote.by.id: vote.by for vote in votes if vote.approves == approving}
    return tuple(by_id.values())
