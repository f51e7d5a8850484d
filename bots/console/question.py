"""Asks for an approval or an answer on the terminal, for `shellhand ask`."""

import asyncio
import os
import sys
import termios
from collections.abc import Awaitable, Callable

QUESTION = "Approve? [y/N] "


async def ask_yes_or_no(unless: Callable[[], Awaitable[object]]) -> str | None:
    """Returns what was typed, or None if `unless` ends first. With no terminal it returns "", which denies."""
    if not sys.stdin.isatty():
        print("There is no terminal to ask on, so it is denied. --yolo skips approval.", file=sys.stderr)
        return ""
    return await read_typed_line(QUESTION, unless)


async def read_typed_line(prompt: str, unless: Callable[[], Awaitable[object]]) -> str | None:
    """Returns None if `unless` ends first."""
    loop = asyncio.get_running_loop()
    typed = asyncio.Event()
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    print(prompt, end="", file=sys.stderr, flush=True)
    loop.add_reader(sys.stdin, typed.set)
    lapsed = asyncio.ensure_future(unless())
    waits = [lapsed, asyncio.ensure_future(typed.wait())]
    try:
        done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        loop.remove_reader(sys.stdin)
        for wait in waits:
            wait.cancel()
    if lapsed in done:
        lapsed.result()  # This raises if the wait failed.
        return None
    try:
        return os.read(sys.stdin.fileno(), 4096).decode(errors="replace").strip()
    except OSError:  # The terminal has closed.
        return ""
