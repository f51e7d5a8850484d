"""What the risk gate lets through, and what people decide about the rest."""

from datetime import datetime
from typing import Annotated, Literal

from core.events.base import BaseEvent
from core.risk.verdict import Risk
from core.text.masking.content import CommandText, Content, Text, Texts
from core.values import Membership, Person, Value


class ActionKind(Value):
    """An approval for the rest of a task covers each action that agrees in both of these."""

    command: CommandText  # The program with its verbs, options and hosts. It is empty where the reason says all.
    reason: CommandText


class HeldWrite(Value):
    """A request that waits at a sandbox's proxy."""

    summary: CommandText
    sender: CommandText  # The command line of the program that sent it, if that is known.
    task: int | None = None  # These two are the seqs of the task and the step that started the program.
    action: int | None = None
    asked_by: Person | None = None


class ApprovalRequested(BaseEvent):
    """A card asks people to approve an action. This event's seq is the approval's id."""

    type: Literal["approval_requested"] = "approval_requested"
    tool: str
    thought: Text
    subject: CommandText  # The command, or the line that Enter would submit.
    risk: Risk
    reason: CommandText
    sandbox: str
    typed_into: Annotated[str | None, Content.COMMAND] = None
    folder: str | None = None
    repositories: Texts = ()  # One line describes each repository.
    variables: Texts = ()  # The variables that the action reads, each as NAME=value.
    definitions: Annotated[tuple[str, ...], Content.COMMAND] = ()  # The thread's functions and aliases that it runs.
    approvers: tuple[str, ...] | None  # None stands for everyone whom the platform vouches for.
    excluded: Person | None = None  # They asked for the task, and may not approve its actions.
    notifies: tuple[str, ...] = ()  # The platform calls the people and roles with these ids to the card.
    needed: int  # This many different people must approve.
    expires_at: datetime
    part: int  # Keys may hold several Enters. This is the index of the one in question.
    concerns: Annotated[tuple[str, ...], Content.COMMAND]  # The parts of the command that need approval.
    fingerprint: str  # It covers all that was judged, so that an approval releases nothing else.
    kinds: tuple[ActionKind, ...] = ()  # 🔁 would cover these. With none, it approves only this action.
    blocks_task: bool = True  # If not, the task goes on, and whoever opened the card waits for it.
    held: HeldWrite | None = None


class Voted(BaseEvent):
    type: Literal["voted"] = "voted"
    approval: int  # The approval's id.
    by: Person
    membership: Membership | None = None  # Votes of database schema 4 lack this.
    emoji: str
    approves: bool
    repeats: bool = False  # It is a 🔁.
    taken_back: bool = False
    sent_at: int | None = None  # The time is by the platform's clock, where that is known.


class ApprovalDecided(BaseEvent):
    type: Literal["approval_decided"] = "approval_decided"
    approval: int
    outcome: Literal["approved", "denied", "expired", "withdrawn"]
    by: tuple[Person, ...] = ()
    stands: bool = False  # It also covers the card's kinds of action, until the task ends.
    cause: str = ""  # This says why it was withdrawn, where no person did that.


class Cleared(BaseEvent):
    """The risk gate has let a command through."""

    type: Literal["cleared"] = "cleared"
    tool: str
    subject: CommandText
    risk: Risk
    reason: CommandText
    approval: int | None
    standing_approval: int | None = None  # It needed a card, but this earlier one covers its kind.
    concerns: Annotated[tuple[str, ...], Content.COMMAND] = ()  # These are the parts that the approval is for.
    is_lasting: bool = False  # It is risky to more than files, so `!undo` can't take it back.
    assumed_shell: str | None = None  # The command was judged by the shell with this stamp, which the host checks.
