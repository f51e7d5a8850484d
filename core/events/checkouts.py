"""The work on a channel's repositories that comes before a task's first step."""

from typing import Literal

from core.events.base import BaseEvent
from core.text.masking.content import Texts
from core.values import Value


class Worktree(Value):
    folder: str
    branch: str
    base: str  # This is the repository's default branch.


class CheckoutStarted(BaseEvent):
    type: Literal["checkout_started"] = "checkout_started"
    sandbox: str


class CheckoutEnded(BaseEvent):
    type: Literal["checkout_ended"] = "checkout_ended"
    worktrees: tuple[Worktree, ...] = ()
    problems: Texts = ()
