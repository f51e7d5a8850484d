"""Follows a channel's terminal for all who watch it here, and masks each screen once."""

import asyncio
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from core.errors import SandboxError
from core.terminal.cells import ROWS, columns
from core.terminal.colours import Run, runs_by_line
from core.text.escapes import keep_only_colours
from core.text.masking.content import Content
from core.text.masking.masker import Masker
from sandboxes.client.sandbox import SshSandbox
from sandboxes.client.windows import LiveTerminal

# A piece is text and its CSS. The third item is the number of columns that the page must give it, or else 0.
Piece = tuple[str, str, int]

_FRAME_SECONDS = 1 / 30
_PAUSE_PER_WORK = 20  # However fast the screen changes, it takes no more than a twentieth of the bot's time.
_MAX_SCREEN_SIZE = 250_000  # Two true colours for each cell take less.
_REOPEN_SECONDS = 1
_RETRY_SECONDS = 5
_BEYOND_ASCII = re.compile(r"(.?[^\x00-\x7f]+)")


class LiveScreen:
    def __init__(self, sandbox: SshSandbox, masker: Masker, on_change: Callable[[], None]) -> None:
        self._sandbox = sandbox
        self._masker = masker
        self._on_change = on_change
        self._terminal: LiveTerminal | None = None
        self._typed = asyncio.Event()
        self._may_start = True
        self.rows: list[list[Piece]] = []
        self.cursor: tuple[int, int] | None = None
        self.problem: str | None = "Opening the terminal…"

    async def follow(self) -> None:
        while True:
            try:
                self.problem, pause = await self._watch(), _REOPEN_SECONDS
            except SandboxError as error:
                self.problem, pause = self._masker.hide(str(error)), _RETRY_SECONDS
            self._terminal = None
            self._on_change()
            await asyncio.sleep(pause)

    def start_sandbox(self) -> None:
        """Only something that a person does may start a sandbox that has been stopped."""
        self._may_start = not self._terminal

    async def type(self, keys: bytes, is_paste: bool) -> None:
        if self._terminal and keys:
            await self._terminal.type(keys, is_paste)
            self._typed.set()

    async def _watch(self) -> str:
        """Returns why there is nothing to see any more."""
        if not self._may_start and await self._sandbox.windows.is_stopped():
            return "The sandbox has stopped. Reload this page to start it."
        async with self._sandbox.windows.watch() as self._terminal:
            self._may_start = False
            await self._show_screens(self._terminal)
        return "The terminal or its connection has ended. Opening it again…"

    async def _show_screens(self, terminal: LiveTerminal) -> None:
        while frame := await terminal.next_screen():
            self._typed.clear()
            self.rows, seconds = await asyncio.to_thread(self._draw, frame.ansi[:_MAX_SCREEN_SIZE])
            self.cursor = frame.cursor
            self.problem = None
            self._on_change()
            with suppress(TimeoutError):  # A key's echo does not wait for the pause.
                await asyncio.wait_for(self._typed.wait(), max(_FRAME_SECONDS, _PAUSE_PER_WORK * seconds))

    def _draw(self, ansi: str) -> tuple[list[list[Piece]], float]:
        """Also returns how much processor time that took."""
        start = time.thread_time()
        masked = self._masker.hide(keep_only_colours(ansi), Content.SCREEN)
        rows = [[piece for run in runs for piece in _pieces(run)] for runs in islice(runs_by_line(masked), ROWS)]
        return rows, time.thread_time() - start


def _pieces(run: Run) -> Iterator[Piece]:
    """Beyond ASCII, a font's idea of a character's width may not be the terminal's."""
    for text in filter(None, _BEYOND_ASCII.split(run.text)):
        if text.isascii():
            yield text, run.look.css, 0
            continue
        cells = columns(text)
        for cell, following in zip(cells, [*cells[1:], " "], strict=True):
            if cell:
                yield cell, run.look.css, 1 if following else 2
