"""The agent: think, act, observe, until the task is done.

`drive` takes each next move from the log alone, so starting, steering and going on after a restart are one
code path.
"""

from collections.abc import Callable
from datetime import UTC, datetime

import structlog

from core import tools
from core.agent import by_hand
from core.agent.briefing import brief
from core.agent.fuse import Fuse
from core.agent.gate import TaskGate
from core.agent.keyboard import take_keyboard
from core.agent.readiness import get_ready
from core.agent.resuming import resume
from core.agent.stopping import carry_out_stop
from core.agent.thinking import Thinking
from core.agent.uploads import receive_file
from core.errors import ShellhandError, StoreError, SupersededError
from core.events import ActionStarted, Answered, CallRefused, Failed, TaskStarted
from core.ports.chat import Download
from core.ports.dispatcher import Hearing
from core.ports.model import Model
from core.ports.sandbox import Sandbox
from core.ports.search import SearchService
from core.settings.channels import Channels
from core.settings.network import PUBLIC
from core.store.audiences import Audiences
from core.store.database import urgently
from core.store.memory import Memory
from core.store.threads import Threads
from core.store.turns import Turns
from core.thread.log import Log, Task
from core.tools.base import Action, AwaitingApprovalError, NotAllowedError, ToolContext
from core.tools.done import Done
from core.tools.search.tool import Search
from core.values import Thread

logger = structlog.get_logger()


class Agent:
    def __init__(
        self,
        download: Download,
        turns: Turns,
        model: Model,
        search: SearchService,
        sandboxes: Callable[[str], Sandbox],
        channels: Channels,
        hearing: Hearing,
    ) -> None:
        self._hearing, self._audiences, self._fuse = hearing, Audiences(turns.database, channels), Fuse()
        self._download, self._turns = download, turns
        self._threads, self._memory = Threads(turns.database), Memory(turns.database)
        self._model, self._search, self._sandboxes, self._channels = model, search, sandboxes, channels

    async def drive(self, thread: Thread) -> float | None:
        """Goes on until there is nothing to do. If that is for want of an approval, says how long it may wait."""
        with urgently():  # It may hold a stop.
            log = await Log.load(self._threads, thread)
            await self._audiences.recall(thread.channel)
        waits_its_turn = not thread.parent and thread.platform != "console"
        while log.stops or log.task or log.unread:
            if log.stops:
                with urgently():
                    await carry_out_stop(log, self._sandboxes(thread.channel), self._search, self._threads)
            elif approval := log.open_approval:
                now = datetime.now(UTC)
                if not (decision := approval.decide(now, self._channels[thread.channel])):
                    return (approval.request.expires_at - now).total_seconds()
                await log.append(decision)
            elif log.task:
                await self._advance(log, log.task)
            elif waits_its_turn and not await self._turns.take(thread, self._channels[thread.channel].max_tasks):
                return None
            else:
                briefing = None if thread.parent else await brief(log, self._memory)
                await log.append(TaskStarted(question=log.unread[0].ref), *filter(None, [briefing]))
        if waits_its_turn:
            await self._turns.give_up(thread)
        self._fuse.forget(thread)
        await self._threads.settle(thread, log.seq)
        return None

    async def _advance(self, log: Log, task: Task) -> None:
        sandbox, settings = self._sandboxes(log.thread.channel), self._channels[log.thread.channel]
        masker = self._threads.database.masker
        gate = TaskGate(log, task, sandbox, settings, masker)
        try:
            if task.action:
                means = ToolContext(sandbox, gate, self._search, masker, task.is_read_only)
                if task.action.seq > log.found:
                    await log.append(await tools.perform(task, means))
                elif result := await resume(log, task, means, gate, self._hearing):
                    await log.append(result)
            elif task.calls:
                await self._act(log, task, gate)
            elif task.is_by_hand:
                await by_hand.conclude(log, task, self._threads)
            elif log.unsaved:
                await log.append(await receive_file(log, self._download, sandbox))
            else:
                self._fuse.count_turn(log.thread, task)
                await Thinking(log, task, self._model, self._memory, settings, sandbox.persistent_folders).take_turn()
        except AwaitingApprovalError:
            pass
        except NotAllowedError as refusal:
            await log.append(CallRefused(reason=f"Not run: {refusal}"))
        except (StoreError, SupersededError):
            raise
        except ShellhandError as error:
            await _fail(log, task, str(error))
        except Exception as error:
            logger.exception("task failed")
            await _fail(log, task, f"shellhand hit a fault of its own ({type(error).__name__}). Its log has more.")

    async def _act(self, log: Log, task: Task, gate: TaskGate) -> None:
        """Logs the next call as about to run, or says why it won't."""
        call = task.calls[0]
        try:
            tool = tools.parse(call, task.is_by_hand)
        except tools.BadCallError as error:
            return await log.append(CallRefused(reason=f"Error: {error}"))
        if isinstance(tool, Done):
            if task.last_result and task.last_result.seq > task.saw:
                return await log.append(CallRefused(reason="Not delivered: read the results above first."))
            return await log.append(Answered(question=task.question.ref, through=task.saw, text=tool.answer))
        assert isinstance(tool, Action)
        await self._hearing.until_caught_up(log.thread.platform)
        sandbox = self._sandboxes(log.thread.channel)
        if tool.needs_sandbox:
            await get_ready(sandbox, log, task)
        if not task.approval and (obstacle := await self._obstacle(log, task, tool)):
            return await log.append(CallRefused(reason=f"Not run: {obstacle}"))
        if tool.needs_keyboard:
            gate.check_keys(tool.input)
        thought = tool.thought or task.narration
        cleared = await gate.clearance(tool.submission, thought)
        continues = None if tool.input else task.first_wait
        life, place = (await sandbox.boot_id(), sandbox.name) if tool.needs_sandbox else (None, None)
        started = ActionStarted(
            call=call.id,
            tool=tool.name,
            thought=thought,
            input=tool.input,
            continues=continues,
            life=life,
            sandbox=place,
        )
        return await log.append(*filter(None, [cleared]), started)

    async def _obstacle(self, log: Log, task: Task, action: Action) -> str | None:
        if log.unread:
            return "a new message came first. Read it, then decide again."
        if task.steps >= self._channels[log.thread.channel].max_steps:
            return "no steps are left."
        if isinstance(action, Search) and PUBLIC not in self._channels[log.thread.channel].network:
            return 'this channel may not search the web. That takes "public" in its `network` setting.'
        if (typed := task.intervention) and typed.seq > task.saw:
            did = "reset the sandbox" if typed.tool == "reset" else "typed in the terminal"
            return f"{typed.by.name} {did} first. Read what they did, then decide again."
        return await take_keyboard(log, task, action.input, self._threads) if action.needs_keyboard else None


async def _fail(log: Log, task: Task, cause: str) -> None:
    lost = [tools.unknown_outcome(task.action)] if task.action else []
    await log.append(*lost, Failed(question=task.question.ref, through=task.saw, text=cause))
