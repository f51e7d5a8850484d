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
from bots.console.files import ConsoleFiles
from bots.console.prompt import chat_at_terminal, chat_from_lines
from bots.console.streams import guard_streams
from bots.setup_model import offer_running_model
from bots.stderr import say
from core.errors import SettingsError
from core.events import Answered
from core.models.local.weights import find_weights
from core.settings.channels_file import CHANNEL_KEY
from core.settings.model_access import check_keys
from core.settings.user_files import private_file
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.thread.bus import Signal


def run_ask(question: str, paths: list[str], name: str, *, yolo: bool, as_json: bool) -> int:
    if not question.strip():
        raise SettingsError('The question is empty. Ask it like this: shellhand ask "What is in /tmp?"')
    console_files = ConsoleFiles()
    files = tuple(map(console_files.attach, dict.fromkeys(paths)))
    wiring, channel = _prepare(name, yolo)
    wiring.console_files = console_files
    wiring.is_attended = sys.stdin.isatty()

    async def ask() -> int:
        chat = ConsoleChat(Console(stderr=True, quiet=as_json), Console(quiet=as_json), wiring.shared_files)
        async with (
            wiring.desk(chat) as desk,
            open_conversation(desk, channel, wiring.settings.shellhand_home) as conversation,
        ):
            printing = desk.logs.bus.follow_all(partial(print_json, desk.logs.masker)) if as_json else nullcontext()
            with printing:
                await conversation.say(question.strip(), files)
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
    check_keys(wiring.channels, wiring.settings.variables)
    if _would_download_a_model(wiring, channel) and offer_running_model():
        wiring = Wiring.load()
    configure_console_logs(wiring.settings.masker)
    if yolo:
        wiring.channels.turn_off_approvals_in(channel)
    for warning in wiring.check_sandboxes({channel: wiring.channels[channel]}):
        say(f"Warning: {warning}.")
    if wiring.is_local(wiring.channels[channel]):
        wiring.prepare_image()
    if wiring.needs_local_model(channel):
        wiring.prepare_local_model()
    return wiring, channel


def _would_download_a_model(wiring: Wiring, channel: str) -> bool:
    settings = wiring.settings
    is_unchosen = wiring.needs_local_model(channel) and not settings.has_chosen_model
    return is_unchosen and not find_weights(settings.shellhand_cache)


def print_json(masker: Masker, signal: Signal) -> None:
    if event := signal.event:
        fields = masked(event, masker.hide).model_dump(mode="json", exclude={"items", "reasoning", "origin"})
        print(json.dumps({"type": event.type, "thread": signal.thread.id, **fields}), flush=True)
