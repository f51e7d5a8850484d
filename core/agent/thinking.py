"""The model's turn: it is asked what to do next, unless the task is at a limit or going round in circles."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

from core.agent import limits
from core.agent.acting import early_start
from core.agent.answering import completed
from core.agent.asking import ask_model
from core.agent.equipping import equip
from core.agent.failures import records_failures
from core.agent.guard import find_repetition
from core.agent.jobs import note_ended_jobs
from core.agent.orienting import orient
from core.agent.runtime import Runtime
from core.errors import ModelError
from core.events import Answered, Failed, Nudged
from core.ports.model import UserTurn
from core.ports.posts import output_for_people
from core.settings.channel_settings import ChannelSettings
from core.standing.cap import reached_cap
from core.text.cutting import clip
from core.text.wording import fenced
from core.thread.task import Task
from core.tools.done import answer_in
from core.values import ThreadKind, Usage

_MAX_BLANK_REPLIES = 3
_GRACE_SECONDS = 5
_SUM_UP_SECONDS = 20
_FILTERED = "The provider's content filter blocked the model's reply. Ask in other words, or in a new thread."
_SUM_UP = "[You have reached this task's limit. Call no tool. Say what you have found so far, and what is left.]"


@dataclass(frozen=True)
class SumUp:
    """The task is at its own limit. The model gets one last turn, to say what it has found."""

    limit: str


@records_failures
async def think(runtime: Runtime, task: Task) -> None:
    runtime.services.fuse.count_turn(runtime.thread, task)
    if runtime.thread.kind is not ThreadKind.ASIDE:
        await equip(runtime, task)
    if task.needs_facts:
        await orient(runtime, task)
    await note_ended_jobs(runtime)
    used_today = await runtime.log.spent_today()
    if runtime.state.unsaved_files:  # A file has just come, and must be saved before the model reads its message.
        return
    if limit := await _personal_limit(runtime, task) or await _standing_limit(runtime, task):
        await runtime.log.append(_failure(task, limit, so_far=_last_step(task)))
        return
    match check_turn(task, runtime.state.seq, runtime.settings, used_today, datetime.now(UTC)):
        case None:
            await _take_turn(runtime, task)
        case SumUp(limit):
            await _sum_up(runtime, task, limit)
        case Nudged() | Failed() as event:
            await runtime.log.append(event)


def check_turn(
    task: Task, seq: int, settings: ChannelSettings, used_today: Usage, now: datetime
) -> Failed | SumUp | Nudged | None:
    """Returns what must happen instead of an ordinary turn, if anything. `seq` is that of the latest event."""
    if task.blank_replies_in_a_row >= _MAX_BLANK_REPLIES:
        return _failure(task, f"The model's last {_MAX_BLANK_REPLIES} replies were empty or cut off.")
    if limit := limits.daily_limit(used_today, settings):
        # Unread messages end with the task, since each would only meet the same limit.
        return Failed(question=task.question.ref, through=seq, text=limit, so_far=_last_step(task))
    repetition = find_repetition(task)
    if repetition and repetition.is_hopeless:
        return _failure(task, repetition.verdict, so_far=repetition.summary)
    if limit := limits.task_limit(task.spend_for_limits(now), settings):
        return SumUp(limit)
    if repetition:
        return Nudged(text=repetition.nudge)
    return None


async def _personal_limit(runtime: Runtime, task: Task) -> str | None:
    limit = runtime.settings.person_daily_tokens
    if not limit or not task.question.asker:
        return None
    asker = task.question.author
    used = await runtime.services.logs.database.run(lambda db: db.ledger.tokens_today(asker.id))
    return limits.personal_limit(asker.name, used, limit)


async def _standing_limit(runtime: Runtime, task: Task) -> str | None:
    if not task.question.origin:
        return None
    limit = await runtime.services.logs.database.run(
        lambda db: reached_cap(db, runtime.thread.channel, runtime.settings)
    )
    return limit and f"I stopped, since {limit}. A reply here goes on with it."


async def _take_turn(runtime: Runtime, task: Task) -> None:
    try:
        async with _time_limit(runtime, task, _GRACE_SECONDS):
            reply = await ask_model(runtime, task)
    except TimeoutError:
        await runtime.log.append(_failure(task, limits.waited_too_long(runtime.settings), so_far=_last_step(task)))
        return
    words = reply.text.strip()
    question = task.question.ref
    if words and not (reply.calls or reply.cut_off or reply.is_commentary):  # Words alone are the answer.
        answer = Answered(question=question, through=reply.seen_through, text=words)
        await runtime.log.append(reply, await completed(runtime, task, answer))
    elif reply.is_filtered and task.blank_replies_in_a_row + 1 >= _MAX_BLANK_REPLIES:
        await runtime.log.append(reply, Failed(question=question, through=reply.seen_through, text=_FILTERED))
    else:
        await runtime.log.append(reply, if_nothing_is_new=await early_start(runtime, task, reply))


async def _sum_up(runtime: Runtime, task: Task, limit: str) -> None:
    try:
        async with _time_limit(runtime, task, _SUM_UP_SECONDS):
            reply = await ask_model(runtime, task, last_word=UserTurn(_SUM_UP))
    except (ModelError, TimeoutError):
        await runtime.log.append(_failure(task, limit, so_far=_last_step(task)))
        return
    so_far = answer_in(reply, runtime.toolset) or reply.text.strip() or _last_step(task)
    ending = Failed(question=task.question.ref, through=reply.seen_through, text=limit, so_far=so_far)
    await runtime.log.append(reply, ending)


def _time_limit(runtime: Runtime, task: Task, min_grace: float) -> asyncio.Timeout:
    return asyncio.timeout(limits.seconds_to_wait(task.spend(datetime.now(UTC)), runtime.settings, min_grace))


def _failure(task: Task, text: str, so_far: str = "") -> Failed:
    return Failed(question=task.question.ref, through=task.seen_through, text=text, so_far=so_far)


def _last_step(task: Task) -> str:
    if not task.last_result:
        return ""
    output = fenced(clip(output_for_people(task.last_result), 1500))
    return f"The last step ({task.last_result.status}) gave:\n\n{output}"
