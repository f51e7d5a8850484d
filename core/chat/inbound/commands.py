"""What people can tell the bot with a `!`. None of it goes to the model."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from core.chat.inbound.notes import forget, listed, remember
from core.chat.inbound.typed_commands import as_typed, call_for, other_language
from core.events import Ending, Event, ExportRequested, Failed, Message, Notice, Stopped
from core.ports.posts import TOKEN_ADVICE
from core.ports.sandbox import Sandbox
from core.reports.spending import spend_in_words, usage_in_words
from core.settings.channels import Channels
from core.store.arrivals import Arrival
from core.store.memory import Memory
from core.store.threads import Threads
from core.text.cutting import clip
from core.text.wording import count
from core.thread.log import Log
from core.values import Person, Spend, Thread

# People copy commands from the help, formatting and all.
_COMMAND = re.compile(
    r"(?P<opening>[\s`*_]*)!(?P<name>(?:stop|help|status|screen|reset|export|continue|cost)(?![a-z0-9])"
    r"|(?:run|keys|remember|forget)(?![^\s`*_]))",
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
• !reset gives a fresh sandbox, after approval.
• !remember TEXT keeps a note for every later task in this channel, and !forget TEXT drops it.
• !continue goes on past a task's limit. !cost shows what was spent.
• !status shows the channel's key, sandbox, tasks, spend and notes.
• !help shows this."""  # noqa: E501

_USAGE = {
    "run": "Say what to run, as in: !run df -h",
    "keys": "Say what to type, as in: !keys ls\\n or: !keys Ctrl+C",
    "remember": "Say what to remember, as in: !remember The logs are in /srv/logs",
    "forget": "Say which note to drop, by its words or by its number in !status.",
}
_NOT_SHELL = "!run takes shell commands, and that block is marked {language}, so I ran nothing. Ask me to run it."
_GO_ON = "Go on with the task from where you stopped."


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

    def __init__(self, threads: Threads, sandboxes: Callable[[str], Sandbox], channels: Channels, model: str) -> None:
        self._memory, self._channels = Memory(threads.database), channels
        self._threads, self._sandboxes, self._model = threads, sandboxes, model

    async def event_for(self, arrival: Arrival, text: str, author: Person) -> Event:
        command, argument = command_in(text), argument_in(text)
        if command in _USAGE and not as_typed(argument).strip():
            return Notice(text=_USAGE[command])
        if command in _USAGE and self._threads.database.masker.hide_tokens(argument) != argument:
            return Notice(
                text=f"{author.name}, that held a token or key, so I neither kept nor used it. {TOKEN_ADVICE}"
            )
        if command == "run" and (language := other_language(argument)):
            return Notice(text=_NOT_SHELL.format(language=language))
        match command:
            case "run" | "keys" | "screen" | "reset":
                return Message(ref=arrival.ref, author=author, text=text, call=call_for(command, argument))
            case "export":
                return ExportRequested(format="cast" if "cast" in argument.lower() else "html")
            case "remember" | "forget":
                note = " ".join(argument.replace("\0", " ").split())
                return (remember if command == "remember" else forget)(
                    note, await self._memory.notes(arrival.channel), author
                )
            case "continue":
                task = (await self._log_of(arrival)).last_task
                if task and isinstance(task.ending, Failed | Stopped):
                    go_on = f"{_GO_ON} {argument}".strip()
                    return Message(ref=arrival.ref, author=author, text=go_on, resumes=task.question.topic)
                return Notice(
                    text="There is nothing to continue here. Say it in the thread of a task that was cut short."
                )
            case "cost":
                return Notice(text=await self._cost(await self._log_of(arrival)))
            case "status":
                return Notice(text=await self._status(await self._threads.get(arrival.channel, arrival.thread)))
        return Notice(text=HELP)

    async def _status(self, here: Thread) -> str:
        channel, threads = here.channel, self._threads
        in_sight = [thread for thread in await threads.busy(channel) if not await threads.is_hidden(thread, here)]
        logs = [await Log.load(threads, thread) for thread in in_sight]
        tasks = [log.task for log in logs if log.task]
        usage = await self._memory.usage(channel, today=False)
        running_on = [task.action.sandbox for task in tasks if task.action and task.action.sandbox]
        if not tasks:
            await self._sandboxes(channel).follow_settings()
        lines = [
            f"Channel: {channel}",
            f"Sandbox: {(running_on or [self._sandboxes(channel).name])[0]}",
            f"Model: {self._model}",
            f"Spend: {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out",
            f"Tasks running: {len(tasks) or 'none'}",
        ]
        for task in tasks:
            question = clip(" ".join(task.question.topic.split()), 100)
            waiting = ", waiting for approval" if task.approval and not task.approval.decision else ""
            lines.append(f"• {task.question.author.name}: {question} ({count(task.steps, 'step')} so far{waiting})")
        if problem := self._channels.problem:
            lines.append(f"The settings file is broken, so the last good one holds. {clip(problem, 300)}")
        return "\n".join([*lines, listed(await self._memory.notes(channel))])

    async def _cost(self, log: Log) -> str:
        channel = log.thread.channel
        spends = [event.spend for event in log.events if isinstance(event, Ending) and event.spend]
        spends += [log.task.spend(datetime.now(UTC))] if log.task else []
        today, ever = [await self._memory.usage(channel, today=today) for today in (True, False)]
        lines = [f"This thread: {spend_in_words(sum(spends, Spend()))}"] if spends else []
        lines += [
            f"This channel today (UTC): {usage_in_words(today)}. The limit is {self._channels[channel].daily_tokens:,}",
            f"This channel in all: {usage_in_words(ever)}",
        ]
        return "\n".join(
            lines if ever.dollars or not ever.tokens else [*lines, f"No price is known for {self._model}."]
        )

    async def _log_of(self, arrival: Arrival) -> Log:
        return await Log.load(self._threads, await self._threads.get(arrival.channel, arrival.thread))
