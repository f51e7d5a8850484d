"""What people can tell the bot with a `!`. None of it goes to the model.

A new command is an async function that returns the event to log, an entry in `_COMMANDS`, and a line in `HELP`.
"""

import re
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from difflib import get_close_matches

from core.chat.inbound import browser, fresh_start, manual_commands, model_choice, noise, notes, schedules, status
from core.chat.inbound.request import CommandRequest
from core.events import Event, ExportRequested, Failed, Message, Notice, Stopped
from core.ports.posts import TOKEN_ADVICE

STOP = "stop"  # The inbox deals with this one itself, since it must wait for nothing.

HELP = """\
I have a Linux computer for this channel, and I work on it until I have your answer.
• Mention me with a question or a task. A direct message needs no mention.
• Each step I take is a reply in the thread. Reply there to steer me, or to follow up.
• A risky action waits for ✅ or ❌ on its card. Reply in the thread to ask me about it, or to give your reason.
• !stop, or 🛑 on one of its messages, ends a task and all that it started. Outside a thread, !stop ends all the channel's tasks.
• !run COMMAND runs it yourself. !keys KEYS types in the terminal (\\n is Enter; or name keys, such as Ctrl+C), and !screen shows it.
• !terminal sends you a link to the terminal, and !preview PORT one to a web app in the sandbox.
• !quiet puts a task's steps in one message, and !verbose in one each. After !mute I hear only mentions and commands in the thread, until !unmute.
• !get PATH uploads a file, or a folder as a zip. !export gives the thread as a web page, and !export cast as a terminal recording.
• !ps lists the jobs and whatever else tasks left running, and !kill NUMBER ends one.
• !undo puts back the files that the thread's last task changed. !reset gives a fresh sandbox, after approval.
• !new starts a fresh conversation where there are no threads, as in a direct message on Discord.
• !remember TEXT keeps a note for every later task in this channel, and !forget TEXT drops it.
• Ask me to do something regularly, or later. !schedules lists that, !unschedule NUMBER removes one, and !reschedule NUMBER resumes one.
• !continue goes on past a task's limit. !cost shows what was spent.
• !model shows the channel's models, and !model NAME picks one for this thread.
• !status shows the channel's key, sandbox, tasks, spend and notes, and !tools my tools and skills.
• !help shows this."""  # noqa: E501

_SEE_HELP = "`!help` lists the commands."
_GO_ON = "Go on with the task from where you stopped."


@dataclass(frozen=True)
class _Command:
    handle: Callable[[CommandRequest], Awaitable[Event]]
    usage: str | None = None  # With this set, an argument is required, and is refused if it holds a token.


async def _help(_request: CommandRequest) -> Event:
    return Notice(text=HELP)


async def _export(request: CommandRequest) -> Event:
    return ExportRequested(format="cast" if "cast" in request.argument.lower() else "html")


async def _continue(request: CommandRequest) -> Event:
    task = (await request.thread_state()).last_task
    if not task or not isinstance(task.ending, Failed | Stopped):
        return Notice(text="There is nothing to continue here. Say it in the thread of a task that was cut short.")
    text = f"{_GO_ON} {request.argument}".strip()
    return Message(ref=request.message.ref, author=request.author, text=text, resumes=task.question.topic)


_COMMANDS = {
    "run": _Command(manual_commands.run, "Say what to run, as in: !run df -h"),
    "keys": _Command(manual_commands.keys, "Say what to type, as in: !keys ls\\n or: !keys Ctrl+C"),
    "screen": _Command(manual_commands.screen),
    "terminal": _Command(browser.terminal),
    "preview": _Command(browser.preview, browser.PREVIEW_USAGE),
    "get": _Command(manual_commands.get, "Say which file or folder, as in: !get report.csv"),
    "reset": _Command(manual_commands.reset),
    "tools": _Command(manual_commands.tools),
    "ps": _Command(manual_commands.ps),
    "kill": _Command(manual_commands.kill, manual_commands.KILL_USAGE),
    "undo": _Command(manual_commands.undo),
    "remember": _Command(notes.remember, "Say what to remember, as in: !remember The logs are in /srv/logs"),
    "forget": _Command(notes.forget, "Say which note to drop, by its words or by its number in !status."),
    "schedules": _Command(schedules.schedules),
    "unschedule": _Command(schedules.unschedule, "Say which one by its number in !schedules, as in: !unschedule 2"),
    "reschedule": _Command(schedules.reschedule, "Say which one by its number in !schedules, as in: !reschedule 2"),
    "new": _Command(fresh_start.new),
    "model": _Command(model_choice.model),
    "quiet": _Command(noise.quiet),
    "verbose": _Command(noise.verbose),
    "mute": _Command(noise.mute),
    "unmute": _Command(noise.unmute),
    "continue": _Command(_continue),
    "export": _Command(_export),
    "status": _Command(status.status),
    "cost": _Command(status.cost),
    "help": _Command(_help),
}

# People copy commands from the help, formatting and all. A command's argument must stand apart from its name.
_PLAIN_NAMES = "|".join([STOP, *(name for name, command in _COMMANDS.items() if not command.usage)])
_NAMES_WITH_ARGUMENT = "|".join(name for name, command in _COMMANDS.items() if command.usage)
_PATTERN = re.compile(
    rf"(?P<opening>[\s`*_]*)!(?P<name>(?:{_PLAIN_NAMES})(?![a-z0-9])|(?:{_NAMES_WITH_ARGUMENT})(?![^\s`*_]))",
    re.IGNORECASE,
)
_ATTEMPT = re.compile(r"[\s`*_]*! ?(?P<word>[^\W\d_]+)")
_LONE_WORD = re.compile(r"[\s`*_]*!(?P<word>[a-z]{1,20})[\s`*_]*", re.IGNORECASE)
_SYNONYMS = dict.fromkeys(["abort", "cancel", "halt"], STOP)


def command_in(text: str) -> str | None:
    found = _PATTERN.match(text)
    return found["name"].lower() if found else None


def command_meant(text: str) -> str | None:
    """Returns the command that a message resembles, although it is none."""
    found = _ATTEMPT.match(unicodedata.normalize("NFKC", text[:100]))  # Some keyboards type a wide "!".
    if not found or command_in(text):
        return None
    word = found["word"].lower()
    if word in _SYNONYMS:
        return _SYNONYMS[word]
    names = [STOP, *_COMMANDS]
    # Swapped letters change a short word too much for `difflib`.
    matches = [name for name in names if sorted(name) == sorted(word)] or get_close_matches(word, names, cutoff=0.75)
    more_words = text[found.end() :].strip("`*_").split(maxsplit=2)
    return next((name for name in matches if _fits(name, word, more_words)), None)


def _fits(name: str, word: str, more_words: list[str]) -> bool:
    """A sentence such as "!host is down" is no mistyped `!cost`, so more words take a closer likeness."""
    if not more_words:
        return True
    may_go_on = name == STOP or bool(_COMMANDS[name].usage)
    return word[0] == name[0] and (may_go_on or len(more_words) == 1)


def correction_of(text: str) -> Notice | None:
    """Returns the reply to a message that was meant as a command, although it is none."""
    if meant := command_meant(text):
        return Notice(text=f"Did you mean `!{meant}`? I did nothing with that message. {_SEE_HELP}")
    if unknown := _LONE_WORD.fullmatch(text):
        return Notice(text=f"I have no command `!{unknown['word']}`. {_SEE_HELP}")
    return None


def argument_in(text: str) -> str:
    """Returns what follows the command, without any formatting that is around the command or around both."""
    found = _PATTERN.match(text)
    assert found
    rest = text[found.end() :].rstrip()
    closing = "".join(found["opening"].split())[::-1]
    if rest.startswith(closing):
        return rest.removeprefix(closing).strip()
    return rest.removesuffix(closing).strip()


async def handle_command(name: str, request: CommandRequest) -> Event:
    # IGNORECASE also matches a few letters beyond ASCII, such as the long s. Such a name is unknown, and gets the help.
    command = _COMMANDS.get(name, _COMMANDS["help"])
    if command.usage:
        if not manual_commands.as_typed(request.argument).strip():
            return Notice(text=command.usage)
        if request.logs.masker.hide_tokens(request.argument) != request.argument:
            problem = f"{request.author.name}, that held a token or key, so I neither kept nor used it."
            return Notice(text=f"{problem} {TOKEN_ADVICE}")
    return await command.handle(request)
