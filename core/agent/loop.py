"""The agent: think, act, observe, until the task is done.

`drive` takes each next move from the log alone, so starting, steering and going on after a restart are one
code path.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import structlog

from core import tools
from core.agent import by_hand, context
from core.agent.gate import TaskGate
from core.agent.stopping import carry_out_stop
from core.agent.uploads import receive_file
from core.channels import Channels
from core.errors import ContextOverflowError, ModelError, ShellhandError
from core.events import ActionStarted, Answered, CallRefused, Failed, Reply, TaskStarted
from core.log import Log, Task
from core.ports import Chat, Model, Request, Said, Sandbox, Thread
from core.store.threads import Threads
from core.text import clip, count, fenced
from core.tools.base import Action, AwaitingApprovalError, Gate, NotAllowedError
from core.tools.done import Done

logger = structlog.get_logger()

_MAX_BLANK_REPLIES = 3
_SUM_UP = Said("[You have used all your steps. Call no tool. Say what you have found so far, and what is left.]")


class Agent:
    def __init__(
        self, chat: Chat, threads: Threads, model: Model, sandboxes: Callable[[str], Sandbox], channels: Channels
    ):
        self._chat = chat
        self._threads, self._model, self._sandboxes, self._channels = threads, model, sandboxes, channels

    async def drive(self, thread: Thread) -> float | None:
        """Goes on until there is nothing to do. If that is for want of an approval, says how long it may wait."""
        log = await Log.load(self._threads, thread)
        while log.stops or log.task or log.unread:
            if log.stops:
                await carry_out_stop(log, self._sandboxes(thread.channel), self._threads)
            elif approval := log.open_approval:
                now = datetime.now(UTC)
                if not (decision := approval.decide(now)):
                    return (approval.request.expires_at - now).total_seconds()
                await log.append(decision)
            elif log.task:
                await self._advance(log, log.task)
            else:
                await log.append(TaskStarted(question=log.unread[0].ref))
        await self._threads.settle(thread, log.seq)
        return None

    async def _advance(self, log: Log, task: Task) -> None:
        sandbox = self._sandboxes(log.thread.channel)
        gate = TaskGate(log, task, sandbox, self._channels[log.thread.channel])
        try:
            if task.action:
                await log.append(await tools.perform(task, sandbox, gate))
            elif task.calls:
                await self._act(log, task, gate)
            elif task.is_by_hand:
                await by_hand.conclude(log, task, self._threads)
            elif log.unsaved:
                await log.append(await receive_file(log, self._chat, sandbox))
            elif self._is_out_of_steps(log, task):
                await self._sum_up(log, task)
            else:
                await self._think(log, task)
        except AwaitingApprovalError:
            pass
        except NotAllowedError as refusal:
            await log.append(CallRefused(reason=f"Not run: {refusal}"))
        except ShellhandError as error:
            await _fail(log, task, str(error))
        except Exception as error:
            logger.exception("task failed", channel=log.thread.channel, thread=log.thread.id)
            await _fail(log, task, f"shellhand hit a fault of its own ({type(error).__name__}). Its log has more.")

    async def _think(self, log: Log, task: Task) -> None:
        if task.blank_replies >= _MAX_BLANK_REPLIES:
            raise ModelError(f"The model's last {_MAX_BLANK_REPLIES} replies were empty or cut off.")
        reply = await self._ask(log)
        if reply.calls or reply.cut_off or not reply.text.strip():
            await log.append(reply)
        else:
            await log.append(reply, Answered(question=task.question.ref, through=reply.saw, text=reply.text.strip()))

    async def _act(self, log: Log, task: Task, gate: Gate) -> None:
        """Logs the next call as about to run, or says why it won't."""
        call = task.calls[0]
        try:
            tool = tools.parse(call)
        except tools.BadCallError as error:
            return await log.append(CallRefused(reason=f"Error: {error}"))
        if isinstance(tool, Done):
            if task.last_result and task.last_result.seq > task.saw:
                return await log.append(CallRefused(reason="Not delivered: read the results above first."))
            return await log.append(Answered(question=task.question.ref, through=task.saw, text=tool.answer))
        assert isinstance(tool, Action)
        if not task.approval and (obstacle := await self._obstacle(log, task, tool)):
            return await log.append(CallRefused(reason=f"Not run: {obstacle}"))
        thought = tool.thought or task.narration
        await gate.clear(tool.submission, thought=thought)
        continues = None if tool.input else task.first_wait
        return await log.append(
            ActionStarted(call=call.id, tool=tool.name, thought=thought, input=tool.input, continues=continues)
        )

    async def _obstacle(self, log: Log, task: Task, action: Action) -> str | None:
        if log.unread:
            return "a new message came first. Read it, then decide again."
        if self._is_out_of_steps(log, task):
            return "no steps are left."
        await self._sandboxes(log.thread.channel).connect()
        if task.is_by_hand:
            if action.needs_keyboard:
                await by_hand.warn_of_typing(log, task, action.input, self._threads)
            return None
        if (typed := task.intervention) and typed.seq > task.saw:
            return f"{typed.by.name} typed in the terminal first. Read what they did, then decide again."
        if typed and action.needs_keyboard and not 0 < task.looked <= task.saw:
            return f"{typed.by.name} has typed in the terminal. Look at it again first, with empty keys."
        if action.needs_keyboard and (holder := await self._threads.claim_keyboard(log.thread)) != log.thread:
            other = (await Log.load(self._threads, holder)).last_task
            assert other
            return (
                f"the task that {other.question.author.name} asked for ({clip(other.question.text, 100)!r}) has "
                "the keyboard until it ends. Use `run`, or try again later."
            )
        return None

    async def _sum_up(self, log: Log, task: Task) -> None:
        replies, so_far = [], ""
        with suppress(ModelError):
            reply = await self._ask(log, _SUM_UP)
            replies, so_far = [reply], tools.words_of(reply)
        if not so_far and task.last_result:
            so_far = f"The last step ({task.last_result.status}) gave:\n\n{fenced(clip(task.last_result.output, 1500))}"
        text = f"I reached the limit of {count(task.steps, 'step')} (max_steps). Reply here and I will go on."
        through = replies[0].saw if replies else task.saw
        await log.append(*replies, Failed(question=task.question.ref, through=through, text=text, so_far=so_far))

    async def _ask(self, log: Log, last_word: Said | None = None) -> Reply:
        while True:
            turns = [*context.turns(log.events), *filter(None, [last_word])]
            try:
                reply = await self._model.reply(Request(context.PROMPT, turns, tools.SPECS, bool(last_word)))
                return reply.model_copy(update={"saw": log.seq})
            except ContextOverflowError:
                if not (shorter := context.shorten(log.events)):
                    raise
                await log.append(shorter)

    def _is_out_of_steps(self, log: Log, task: Task) -> bool:
        return task.steps >= self._channels[log.thread.channel].max_steps


async def _fail(log: Log, task: Task, cause: str) -> None:
    lost = [tools.unknown_outcome(task.action)] if task.action else []
    await log.append(*lost, Failed(question=task.question.ref, through=task.saw, text=cause))
