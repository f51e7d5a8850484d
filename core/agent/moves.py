"""Decides what the agent does next. This is a pure function of the thread's state, the settings and the time."""

import math
import re
from dataclasses import dataclass
from datetime import datetime

from core.agent.follow_ups import next_follow_up
from core.events import ApprovalDecided, CheckoutStarted, Message, QuestionClosed, StopRequested
from core.settings.channel_settings import ChannelSettings
from core.thread.approval import Approval
from core.thread.state import ThreadState
from core.thread.task import Task
from core.tools.registry import traits_of
from core.values import ThreadKind

_REASON_SECONDS = 5
_QUESTION_MARK = re.compile("[?？؟]")


@dataclass(frozen=True)
class Start:
    question: Message


@dataclass(frozen=True)
class CheckOut:
    task: Task


@dataclass(frozen=True)
class Think:
    task: Task


@dataclass(frozen=True)
class Act:
    task: Task


@dataclass(frozen=True)
class Observe:
    task: Task


@dataclass(frozen=True)
class SaveFile:
    task: Task


@dataclass(frozen=True)
class FinishManualCommand:
    task: Task


@dataclass(frozen=True)
class Decide:
    decision: ApprovalDecided


@dataclass(frozen=True)
class OpenAside:
    approval: Approval


@dataclass(frozen=True)
class Suspend:
    """The task has asked a question, which is open for this many more seconds."""

    seconds: float


@dataclass(frozen=True)
class Resume:
    closing: QuestionClosed


@dataclass(frozen=True)
class Stop:
    request: StopRequested


@dataclass(frozen=True)
class ReportDamage:
    seqs: tuple[int, ...]


@dataclass(frozen=True)
class Wait:
    """The task can't go on until people decide. A vote wakes the thread, or else the end of these seconds does."""

    seconds: float


@dataclass(frozen=True)
class WatchJobs:
    """The thread has no task, but it has jobs. It stays unfinished, so that a restart finds them."""

    wake_in: float = math.inf


@dataclass(frozen=True)
class FollowUp:
    message: Message


@dataclass(frozen=True)
class Rest:
    """The thread has no task, as of the event with this seq."""

    seq: int
    wake_in: float | None = None  # By then a later run is due, or a card that no task waits for has expired.


Move = (
    Start
    | CheckOut
    | Think
    | Act
    | Observe
    | SaveFile
    | FinishManualCommand
    | Decide
    | OpenAside
    | Suspend
    | Resume
    | Stop
    | ReportDamage
    | Wait
    | WatchJobs
    | FollowUp
    | Rest
)


def next_move(state: ThreadState, settings: ChannelSettings, now: datetime) -> Move:
    if state.stops:
        return Stop(state.stops[0])
    if state.untold_damage:
        return ReportDamage(tuple(state.untold_damage))
    for approval in state.open_approvals:
        if decision := _decision_on(approval, settings, now):
            return Decide(decision)
    if state.task and _needs_checkout(state.task, state, settings):
        return CheckOut(state.task)
    if state.task:
        return _next_move_in(state.task, state, now)
    if state.unread:
        return Start(state.unread[0])
    waits = [approval.seconds_left(now) for approval in state.open_approvals]
    if follow_up := next_follow_up(state):
        due_at, message = follow_up
        if due_at <= now:
            return FollowUp(message)
        waits.append((due_at - now).total_seconds())
    if state.jobs:
        return WatchJobs(min(waits, default=math.inf))
    return Rest(state.seq, min(waits, default=None))


def _decision_on(approval: Approval, settings: ChannelSettings, now: datetime) -> ApprovalDecided | None:
    decision = approval.decide(now, settings)
    if not (approval.request.held and decision and decision.outcome == "approved"):
        return decision
    # Only the process that holds a write may call it approved, since that process may have died.
    return None if approval.seconds_left(now) > 0 else ApprovalDecided(approval=approval.id, outcome="expired")


def _needs_checkout(task: Task, state: ThreadState, settings: ChannelSettings) -> bool:
    if task.checkout:
        return isinstance(task.checkout, CheckoutStarted)
    if not settings.repos or not task.needs_facts or task.has_acted or task.steps or task.approval:
        return False
    if call := task.question.call:
        return traits_of(call.name).checks_shell
    return state.thread.kind is not ThreadKind.ASIDE


def _next_move_in(task: Task, state: ThreadState, now: datetime) -> Move:
    if task.approval and task.approval.is_open:
        return _while_card_is_open(task.approval, state, now)
    if question := task.open_question:
        closing = question.close(state.unread, now)
        return Resume(closing) if closing else Suspend(question.seconds_left(now))
    if task.action:
        return Observe(task)
    if task.calls:
        return Act(task)
    if state.thread.kind is ThreadKind.MANUAL:
        return FinishManualCommand(task)
    if state.unsaved_files:
        return SaveFile(task)
    return Think(task)


def _while_card_is_open(approval: Approval, state: ThreadState, now: datetime) -> Move:
    """People often give their reason just before they deny, so a remark with no question mark waits a moment."""
    seconds = _seconds_to_next_expiry(state, now)
    remarks = approval.new_remarks
    if not remarks:
        return Wait(seconds)
    grace = _REASON_SECONDS - (now - remarks[-1].at).total_seconds()
    if grace <= 0 or any(_QUESTION_MARK.search(remark.text) for remark in remarks):
        return OpenAside(approval)
    return Wait(min(seconds, grace))


def _seconds_to_next_expiry(state: ThreadState, now: datetime) -> float:
    return min(approval.seconds_left(now) for approval in state.open_approvals)
