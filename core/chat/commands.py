"""What people can tell the bot with a `!`. None of it goes to the model."""

import re
from collections.abc import Callable

from core.log import Log
from core.ports import Sandbox
from core.store.threads import Threads
from core.text import clip, count

# People copy commands from the help, formatting and all.
_COMMAND = re.compile(r"[\s`*_]*!(stop|help|status)(?![a-z0-9])", re.IGNORECASE)

HELP = """\
I have a Linux computer for this channel, and I work on it until I have your answer.
• Mention me with a question or a task. A direct message needs no mention.
• Each step I take is a reply in the thread. Reply there to steer me, or to follow up.
• A risky action waits for ✅ or ❌ on its card. A reply in the thread reaches me as the reason.
• !stop, or 🛑 on one of its messages, ends a task and all that it started. Outside a thread, !stop ends all the channel's tasks.
• !status shows the channel's key, sandbox, tasks and spend.
• !help shows this."""  # noqa: E501


def command_in(text: str) -> str | None:
    found = _COMMAND.match(text)
    return found[1].lower() if found else None


class Status:
    def __init__(self, threads: Threads, sandboxes: Callable[[str], Sandbox], model: str) -> None:
        self._threads, self._sandboxes, self._model = threads, sandboxes, model

    async def of(self, channel: str) -> str:
        logs = [await Log.load(self._threads, thread) for thread in await self._threads.busy(channel)]
        tasks = [log.task for log in logs if log.task]
        usage = await self._threads.usage(channel)
        lines = [
            f"Channel: {channel}",
            f"Sandbox: {self._sandboxes(channel).name}",
            f"Model: {self._model}",
            f"Spend: {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out",
            f"Tasks running: {len(tasks) or 'none'}",
        ]
        for task in tasks:
            question = clip(" ".join(task.question.text.split()), 100)
            waiting = ", waiting for approval" if task.approval and not task.approval.decision else ""
            lines.append(f"• {task.question.author.name}: {question} ({count(task.steps, 'step')} so far{waiting})")
        return "\n".join(lines)
