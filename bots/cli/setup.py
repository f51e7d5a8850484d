"""`shellhand setup`."""

import asyncio
import getpass
import json
import sys
from collections.abc import Callable, Coroutine
from urllib.parse import quote

import dotenv

from bots.cli.progress import say
from bots.slack.api import http_session, web_client
from bots.slack.credentials import identify, socket_url
from bots.slack.manifest import manifest
from core.errors import SettingsError
from core.settings import ENV_FILE, Settings
from core.user_files import private_file, read_text

_STEPS = """
1. Create the app from the manifest above. This link fills it in:

   https://api.slack.com/apps?new_app=1&manifest_json={manifest}

2. Under Install App, install it to your workspace, and copy the Bot User OAuth Token (xoxb-…).
3. Under Basic Information, App-Level Tokens, make a token with connections:write, and copy it (xapp-…).
"""


def run_setup_slack() -> None:
    settings = Settings.load()
    print(json.dumps(manifest(), indent=2), flush=True)
    say(_STEPS.format(manifest=quote(json.dumps(manifest(), separators=(",", ":")))))

    async def check_bot_token(token: str) -> None:
        async with http_session() as session:
            identity = await identify(web_client(token, settings.slack_api_url, session))
        say(identity.scope_problem or f"That is the bot of {identity.workspace}.")

    async def check_app_token(token: str) -> None:
        async with http_session() as session:
            await socket_url(web_client(token, settings.slack_api_url, session), token)

    for variable, prefix, check in (
        ("SLACK_BOT_TOKEN", "xoxb-", check_bot_token),
        ("SLACK_APP_TOKEN", "xapp-", check_app_token),
    ):
        if not (token := _ask_for_token(variable, prefix, check)):
            say(f"No {variable} was given. Run this again when you have it, or put it in {ENV_FILE} yourself.")
            return
        _save(variable, token)
    say(f"Saved in {ENV_FILE}. Now run `shellhand serve`, and in a Slack channel: /invite @shellhand")


def _ask_for_token(variable: str, prefix: str, check: Callable[[str], Coroutine[None, None, None]]) -> str:
    while token := _read_hidden(f"{variable} ({prefix}…, not shown): "):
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
    return ""


def _read_hidden(prompt: str) -> str:
    try:
        return (getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline()).strip()
    except EOFError:
        return ""


def _save(variable: str, token: str) -> None:
    try:
        text = read_text(private_file(ENV_FILE))
        ENV_FILE.write_text(text, "utf-8")  # dotenv reads no other encoding.
        dotenv.set_key(ENV_FILE, variable, token, quote_mode="never")
    except OSError as error:
        raise SettingsError(f"{ENV_FILE} can't be written: {error.strerror}. Set {variable} another way.") from None
    private_file(ENV_FILE)
