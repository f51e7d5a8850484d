"""`shellhand setup discord`."""

import asyncio
import re
import sys

import discord

from bots.app.progress import say
from bots.cli.setup_model import ask_for_model
from bots.cli.tokens import ask_for_token, save_variable
from bots.discord.api import discord_errors, invite_link, log_in, new_client
from core.errors import SettingsError
from core.settings.channels import DEFAULT_FILE
from core.settings.env_file import ENV_FILE
from core.settings.environment import Settings
from core.settings.user_files import read_text
from core.text.escapes import escape_controls

_STEPS = """\
1. Create an application at https://discord.com/developers/applications
2. On its Bot page, turn Message Content Intent on and Public Bot off. Reset the token, and copy it.
"""
_SECTION = '[channels."discord:*"]'


def run_setup_discord() -> None:
    settings = Settings.load()
    say(_STEPS)

    async def show_invite(token: str) -> None:
        async with new_client(settings) as client:
            await log_in(client, token)
            say("3. Add the bot to your server. This link asks for the least that it needs:\n")
            print(invite_link(client.application_id or 0), flush=True)

    if not (token := ask_for_token("DISCORD_TOKEN", "", show_invite)):
        return
    save_variable("DISCORD_TOKEN", token)
    if sys.stdin.isatty():
        _ask("\nPress Enter when it has joined. ")
    servers = asyncio.run(_servers(settings, token))
    if not servers:
        raise SettingsError("The bot is in no server yet. Open the link, and run this again.")
    guilds = _choose("Which servers should it serve?", {guild.id: guild.name for guild, _ in servers})
    roles = {role.id: role.name for guild, its in servers if guild.id in guilds for role in its if not role.managed}
    allowed = _choose("A server can be public. Which roles may use the bot, and so its computer?", roles)
    _save_users(settings, allowed)
    save_variable("DISCORD_GUILDS", ",".join(map(str, guilds)))  # Last: until it is set, nobody is served.
    ask_for_model(settings)
    say(f"Saved in {ENV_FILE}. Now run `shellhand serve`, and mention the bot in a channel.")


async def _servers(settings: Settings, token: str) -> list[tuple[discord.Guild, list[discord.Role]]]:
    async with new_client(settings) as client:
        await log_in(client, token)
        with discord_errors():
            return [(guild, await guild.fetch_roles()) async for guild in client.fetch_guilds()]


def _choose(question: str, choices: dict[int, str]) -> list[int]:
    ids = list(choices)
    known = {str(number): id_ for number, id_ in enumerate(ids, 1)} | {str(id_): id_ for id_ in ids}
    known = {name.lower(): id_ for id_, name in choices.items()} | known
    say("\n".join([f"\n{question}", *(f"  {n}. {escape_controls(choices[id_])}" for n, id_ in enumerate(ids, 1))]))
    while True:
        typed = re.split(r"\s*,\s*", _ask("Numbers, with commas between: ").lower())
        if all(each in known for each in typed):
            return [known[each] for each in typed]
        if not sys.stdin.isatty():
            raise SettingsError("That is none of the choices. Run this again.")


def _ask(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise SettingsError("\nNo answer was given, so no server is served yet. Run this again.")
    return line.strip()


def _save_users(settings: Settings, roles: list[int]) -> None:
    path = settings.shellhand_config or DEFAULT_FILE
    line = "users = [" + ", ".join(f'"{role}"' for role in roles) + "]"
    text = read_text(path) if path.exists() else ""
    if "discord:*" in text:
        say(f"{path} has {_SECTION} already, and is left as it is. For these roles, put there: {line}")
        return
    try:
        path.write_text(f"{text.rstrip()}\n\n{_SECTION}\n{line}\n".lstrip(), "utf-8")
    except OSError as error:
        raise SettingsError(f"{path} can't be written: {error.strerror}. Put there: {_SECTION} {line}") from None
