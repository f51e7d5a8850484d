"""Reads what a person says in `shellhand chat`."""

import asyncio
import signal
from collections.abc import Iterable
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory
from prompt_toolkit.patch_stdout import patch_stdout

from bots.console.conversation import Conversation
from bots.console.question import QUESTION
from core.chat.inbound.commands import command_in
from core.text.masking.masker import Masker


class _HistoryWithoutTokens(FileHistory):
    def __init__(self, path: Path, masker: Masker) -> None:
        super().__init__(path)
        self._masker = masker

    def store_string(self, string: str) -> None:
        super().store_string(self._masker.hide_tokens(string))


async def chat_at_terminal(conversation: Conversation, history: Path, masker: Masker) -> None:
    """The prompt stays open while a task runs, so that the person can steer the task."""
    session: PromptSession[str] = PromptSession(
        lambda: QUESTION if conversation.open_card else "› ", history=_HistoryWithoutTokens(history, masker)
    )
    with patch_stdout(raw=True):
        while (line := await _read_line(session, conversation)) is not None:
            if conversation.open_card and not command_in(line):
                await conversation.answer(line.strip())
            elif line.strip():
                await conversation.say(line.strip())
        if conversation.is_working:
            await conversation.say("!stop")
        await conversation.finish()


async def chat_from_lines(conversation: Conversation, lines: Iterable[str]) -> None:
    """Sends each line as a message, and waits for its answer before sending the next."""
    for line in lines:
        if not line.strip():
            continue
        await conversation.say(line.strip())
        if await conversation.finish():
            return
    if conversation.has_open_question:
        await conversation.say("!stop")
        await conversation.finish()


async def _read_line(session: PromptSession[str], conversation: Conversation) -> str | None:
    """Returns None when the chat should end."""

    async def end_on_signal() -> None:
        number = await conversation.signals.get()
        session.app.exit(exception=KeyboardInterrupt if number == signal.SIGINT else EOFError)

    def hint() -> str:
        if conversation.open_card:
            return (
                "y approves, and a its kind too. End with ? to ask about it. Anything else denies, and is the reason."
            )
        if conversation.has_open_question:
            return "Type your answer, or its number."
        return "Working. Type to steer, Ctrl+C to stop." if conversation.is_working else "Ctrl+D to leave."

    watcher = asyncio.create_task(end_on_signal())
    try:
        return await session.prompt_async(bottom_toolbar=hint, refresh_interval=0.3, handle_sigint=False)
    except KeyboardInterrupt:
        return "!stop" if conversation.is_working else ""
    except (EOFError, OSError):  # The person pressed Ctrl+D, or the terminal has closed.
        return None
    finally:
        watcher.cancel()
