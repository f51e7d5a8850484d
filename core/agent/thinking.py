"""The model's turn: within the limits, not in a rut, and with a context that fits."""

import json
import sys
from contextlib import suppress

from core import tools
from core.agent import context, limits
from core.agent.briefing import prompts
from core.agent.guard import rut_of
from core.errors import ContextOverflowError, ModelError
from core.events import Answered, Failed, Nudged, Reply
from core.ports.model import AssistantTurn, Model, Request, Turn, UserTurn
from core.settings.channel_settings import ChannelSettings
from core.store.memory import Memory
from core.text.cutting import clip
from core.text.wording import fenced
from core.thread.log import Log, Task
from core.values import Usage

_MAX_BLANK_REPLIES = 3
_LEAST_ROOM = 500
_SUM_UP = UserTurn(
    "[You have reached this task's limit. Call no tool. Say what you have found so far, and what is left.]"
)


class Thinking:
    def __init__(
        self, log: Log, task: Task, model: Model, memory: Memory, settings: ChannelSettings, lasting: tuple[str, ...]
    ) -> None:
        self._log, self._task, self._model, self._memory, self._settings = log, task, model, memory, settings
        self._persistent_folders = lasting

    async def take_turn(self) -> None:
        log, task = self._log, self._task
        rut = rut_of(task)
        if task.blank_replies >= _MAX_BLANK_REPLIES:
            raise ModelError(f"The model's last {_MAX_BLANK_REPLIES} replies were empty or cut off.")
        if reached := limits.daily_limit(await self._memory.usage(log.thread.channel, today=True), self._settings):
            await self._end(reached, self._last_step(), through=log.seq)
        elif rut and rut.is_hopeless:
            await self._end(rut.verdict, rut.summary, through=task.saw)
        elif reached := limits.task_limit(task, self._settings):
            await self._sum_up(reached)
        elif rut:
            await log.append(Nudged(text=rut.nudge))
        elif (reply := await self._ask()).calls or reply.cut_off or not reply.text.strip():
            await log.append(reply)
        else:
            await log.append(reply, Answered(question=task.question.ref, through=reply.saw, text=reply.text.strip()))

    async def _sum_up(self, reached: str) -> None:
        with suppress(ModelError):
            reply = await self._ask(_SUM_UP)
            return await self._end(reached, tools.words_of(reply) or self._last_step(), reply, through=reply.saw)
        return await self._end(reached, self._last_step(), through=self._task.saw)

    async def _end(self, text: str, so_far: str, *replies: Reply, through: int) -> None:
        await self._log.append(
            *replies, Failed(question=self._task.question.ref, through=through, text=text, so_far=so_far)
        )

    def _last_step(self) -> str:
        result = self._task.last_result
        return f"The last step ({result.status}) gave:\n\n{fenced(clip(result.output, 1500))}" if result else ""

    async def _ask(self, last_word: UserTurn | None = None) -> Reply:
        log = self._log
        prompt, from_the_team = prompts(self._settings, log.briefing, self._persistent_folders)
        shown, room = context.turns(log.events), min(self._settings.context_tokens, self._task.room or sys.maxsize)
        shorter = context.shorten_to_fit(log.events, room) if context.is_over(shown, room) else None
        while True:
            if shorter:
                await log.append(shorter)
                shown = context.turns(log.events)
            turns = [*shown, *filter(None, [last_word])]
            try:
                request = Request(prompt, turns, tools.SPECS, bool(last_word), from_the_team, self._task.tokens_read)
                reply = await self._model.reply(request)
                return reply.model_copy(update={"saw": log.seq, "usage": _usage(reply, [UserTurn(prompt), *turns])})
            except ContextOverflowError as overflow:
                # To half its size at once: every try that is refused takes time.
                found = overflow.window and _room_in(overflow.window, prompt)
                room = min(context.tokens_in(turns) * 9 // 10, found or sys.maxsize)
                if not (shorter := context.shorten_to_fit(log.events, room) or context.shorten(log.events)):
                    raise
                shorter = shorter.model_copy(update={"room": found})


def _room_in(window: int, prompt: str) -> int:
    """What is left of it for the history, beside the prompt and the tools."""
    fixed = len(prompt) + sum(len(json.dumps(tool.declaration)) for tool in tools.SPECS)
    return max(window - fixed // 4, _LEAST_ROOM)


def _usage(reply: Reply, sent: list[Turn]) -> Usage:
    """Estimated where the server does not count, or the limits on tokens would never be reached."""
    if reply.usage.tokens:
        return reply.usage
    return Usage(input_tokens=context.tokens_in(sent), output_tokens=context.tokens_in([AssistantTurn(reply, [])]))
