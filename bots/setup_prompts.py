"""The set-up guides use these to ask for a token and to save it in `.env`."""

import asyncio
import getpass
import sys
from collections.abc import Callable, Coroutine

import dotenv

from bots.stderr import say
from core.errors import SettingsError
from core.settings.env_file import ENV_FILE
from core.settings.environment import Settings
from core.settings.user_files import private_file, read_text


def ask_for_token(variable: str, prefix: str, check: Callable[[str], Coroutine[None, None, None]]) -> str:
    """Returns a token that passed `check`, or "" if none was given. On a terminal, a bad token is asked for again."""
    while token := read_answer(f"{variable} (not shown): ", is_secret=True):
        try:
            Settings.parse({variable: token})
            if not token.startswith(prefix):
                raise SettingsError(f"{variable} starts with {prefix}, and that does not.")
            asyncio.run(check(token))
            return token
        except SettingsError as error:
            if not sys.stdin.isatty():
                raise
            say(str(error))
    say(f"No {variable} was given. Run this again when you have it, or put it in {ENV_FILE} yourself.")
    return ""


def read_answer(prompt: str, *, is_secret: bool) -> str:
    ask = getpass.getpass if is_secret else input
    try:
        return (ask(prompt) if sys.stdin.isatty() else sys.stdin.readline()).strip()
    except EOFError:
        return ""


def save_variable(variable: str, value: str) -> None:
    try:
        text = read_text(private_file(ENV_FILE))
        ENV_FILE.write_text(text, "utf-8")  # dotenv reads no other encoding.
        dotenv.set_key(ENV_FILE, variable, value, quote_mode="never")
    except OSError as error:
        raise SettingsError(f"{ENV_FILE} can't be written: {error.strerror}. Set {variable} another way.") from None
    private_file(ENV_FILE)
