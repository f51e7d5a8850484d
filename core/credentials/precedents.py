"""What people have decided already that bears on a write."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from core.credentials.coverage import Approved, times_shown
from core.credentials.origin import Origin
from core.events import ActionKind, Cleared
from core.ports.gatekeeper import Request
from core.thread.approval import Approval
from core.tools.registry import traits_of

_TYPED_LINE_LIFETIME = timedelta(minutes=5)
_MAX_KIND_LENGTH = 160  # A card must say all that its 🔁 covers.


class Cover(NamedTuple):
    cleared: Cleared
    approval: Approval
    times: int


def kind_of(write: Request) -> ActionKind | None:
    """A 🔁 covers the same push or mutation again, or the same request with other numbers in its path."""
    outline = write.summary
    if not (write.refs or write.mutations):
        outline = re.sub(r"(?<=[/=])[0-9]+(?=[/?&]|$)", "…", outline)
    is_unknown_graphql = not write.mutations and re.search("graphql|gql|git-receive-pack", write.target)
    if is_unknown_graphql or len(outline) > _MAX_KIND_LENGTH:
        return None
    return ActionKind(command=outline, reason=write.host)


def earlier_denial(origin: Origin, write: Request) -> Approval | None:
    """A program that tries again must not wear people down."""
    if not origin.task:
        return None
    for approval in origin.state.held_writes(origin.task):
        is_denied = approval.decision and approval.decision.outcome == "denied"
        if is_denied and approval.request.fingerprint == write.fingerprint:
            return approval
    return None


def standing_approval(origin: Origin, write: Request) -> Approval | None:
    if not origin.task or origin.task.ending:
        return None
    for approval in origin.state.held_writes(origin.task):
        if approval.decision and approval.decision.stands and kind_of(write) in approval.request.kinds:
            return approval
    return None


def covering_command(origin: Origin, write: Request) -> Cover | None:
    """Returns the clearance of the command that sent the write, if people saw the write when they approved that."""
    cleared = _clearance_of(origin)
    approval = origin.state.approvals.get(cleared.approval or cleared.standing_approval or 0) if cleared else None
    if not cleared or not approval:
        return None
    shown = "\n".join([cleared.subject, *cleared.concerns, *approval.request.repositories])
    times = times_shown(Approved(cleared.concerns, shown), write)
    return Cover(cleared, approval, times) if times else None


def _clearance_of(origin: Origin) -> Cleared | None:
    task, action = origin.task, origin.sender.action
    if not task:
        return None
    if action:  # A step's clearance is stored right before its start.
        before = origin.state.events[max(action.seq - 2, 0) : action.seq - 1]
        return next((event for event in before if isinstance(event, Cleared)), None)
    for event in reversed(origin.state.events[task.id.seq : task.ending.seq if task.ending else None]):
        if isinstance(event, Cleared) and traits_of(event.tool).uses_terminal:
            return event if datetime.now(UTC) - event.at < _TYPED_LINE_LIFETIME else None
    return None
