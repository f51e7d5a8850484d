"""`shellhand ask` and `shellhand chat`."""

import asyncio
import json
import sys
from contextlib import nullcontext
from functools import partial

from rich.console import Console

from bots.app.logs import configure_console_logs
from bots.app.wiring import Wiring
from bots.console.chat import ConsoleChat
from bots.console.conversation import CommandReply, open_conversation
from bots.console.prompt import chat_at_terminal, chat_from_lines
from bots.console.streams import guard_streams
from bots.stderr import say
from core.errors import SettingsError
from core.events import Answered
from core.settings.channels_file import CHANNEL_KEY
from core.settings.user_files import private_file
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.thread.bus import Signal


def run_ask(question: str, name: str, *, yolo: bool, as_json: bool) -> int:
    if not question.strip():
        raise SettingsError('The question is empty. Ask it like this: shellhand ask "What is in /tmp?"')
    wiring, channel = _prepare(name, yolo)

    async def ask() -> int:
        chat = ConsoleChat(Console(stderr=True, quiet=as_json), Console(quiet=as_json), wiring.shared_files)
        async with (
            wiring.desk(chat) as desk,
            open_conversation(desk, channel, wiring.settings.shellhand_home) as conversation,
        ):
            printing = desk.logs.bus.follow_all(partial(_print_json, desk.logs.masker)) if as_json else nullcontext()
            with printing:
                await conversation.say(question.strip())
                if signal_number := await conversation.finish():
                    return 128 + signal_number
            return 0 if isinstance(conversation.outcome, Answered | CommandReply) else 1

    return asyncio.run(ask())


def run_chat(name: str, *, yolo: bool) -> None:
    wiring, channel = _prepare(name, yolo)
    lines = None if sys.stdin.isatty() else sys.stdin.buffer.read().decode(errors="replace").splitlines()

    async def chat() -> None:
        console = Console()
        async with (
            wiring.desk(ConsoleChat(console, console, wiring.shared_files)) as desk,
            open_conversation(desk, channel, wiring.settings.shellhand_home) as conversation,
        ):
            if lines is not None:
                return await chat_from_lines(conversation, lines)
            say(f"This is {channel}. Ask anything, or type !help.")
            history = private_file(wiring.settings.shellhand_home / "history")
            return await chat_at_terminal(conversation, history, wiring.settings.masker)

    asyncio.run(chat())


def _prepare(name: str, yolo: bool) -> tuple[Wiring, str]:
    channel = f"console:{name.removeprefix('console:')}"
    if not CHANNEL_KEY.fullmatch(channel) or "*" in name:
        raise SettingsError("--channel takes a name of up to 64 letters, digits, dots, dashes and underscores.")
    guard_streams()
    wiring = Wiring.load()
    configure_console_logs(wiring.settings.masker)
    if yolo:
        wiring.channels.never_ask_in(channel)
    for warning in wiring.check_sandboxes({channel: wiring.channels[channel]}):
        say(f"Warning: {warning}.")
    if wiring.is_local(wiring.channels[channel]):
        wiring.prepare_image()
    wiring.prepare_model()
    return wiring, channel


def _print_json(masker: Masker, signal: Signal) -> None:
    if event := signal.event:
        fields = masked(event, masker.hide).model_dump(mode="json", exclude={"items", "reasoning"})
        print(json.dumps({"type": event.type, "thread": signal.thread.id, **fields}), flush=True)
