"""What people can tell the bot with a `!`. None of it goes to the model."""

import re
from collections.abc import Callable

from core.chat.typed_commands import as_typed, call_for
from core.events import Event, ExportRequested, Message, Notice, Person
from core.log import Log
from core.ports import Sandbox
from core.store.arrivals import Arrival
from core.store.threads import Threads
from core.text import clip, count

# People copy commands from the help, formatting and all.
_COMMAND = re.compile(
    r"(?P<opening>[\s`*_]*)!(?P<name>(?:stop|help|status|screen|export)(?![a-z0-9])|(?:run|keys)(?![^\s`*_]))",
    re.IGNORECASE,
)

HELP = """\
I have a Linux computer for this channel, and I work on it until I have your answer.
• Mention me with a question or a task. A direct message needs no mention.
• Each step I take is a reply in the thread. Reply there to steer me, or to follow up.
• A risky action waits for ✅ or ❌ on its card. A reply in the thread reaches me as the reason.
• !stop, or 🛑 on one of its messages, ends a task and all that it started. Outside a thread, !stop ends all the channel's tasks.
• !run COMMAND runs it yourself. !keys KEYS types in the terminal (\\n is Enter; or name keys, such as Ctrl+C), and !screen shows it.
• !export gives the thread as a web page, and !export cast as a terminal recording.
• !status shows the channel's key, sandbox, tasks and spend.
• !help shows this."""  # noqa: E501

_USAGE = {
    "run": "Say what to run, as in: !run df -h",
    "keys": "Say what to type, as in: !keys ls\\n or: !keys Ctrl+C",
}


def command_in(text: str) -> str | None:
    found = _COMMAND.match(text)
    return found["name"].lower() if found else None


def argument_in(text: str) -> str:
    """What follows the command, less any formatting that is around the command or around both."""
    found = _COMMAND.match(text)
    assert found
    rest, closing = text[found.end() :].rstrip(), "".join(found["opening"].split())[::-1]
    return (rest.removeprefix(closing) if rest.startswith(closing) else rest.removesuffix(closing)).strip()


class Commands:
    """All but `!stop`, which waits for nothing."""

    def __init__(self, threads: Threads, sandboxes: Callable[[str], Sandbox], model: str) -> None:
        self._threads, self._sandboxes, self._model = threads, sandboxes, model

    async def event_for(self, arrival: Arrival, text: str, author: Person) -> Event:
        command, argument = command_in(text), argument_in(text)
        if command in _USAGE and not as_typed(argument).strip():
            return Notice(text=_USAGE[command])
        match command:
            case "run" | "keys" | "screen":
                return Message(ref=arrival.ref, author=author, text=text, call=call_for(command, argument))
            case "export":
                return ExportRequested(format="cast" if "cast" in argument.lower() else "html")
            case "status":
                return Notice(text=await self._status(arrival.channel))
        return Notice(text=HELP)

    async def _status(self, channel: str) -> str:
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
