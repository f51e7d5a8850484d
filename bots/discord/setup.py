"""`shellhand setup discord` guides a person through creating the Discord bot."""

import asyncio
import re
import sys

import discord

from bots.discord.api import discord_errors, invite_link, log_in, new_client
from bots.setup_cards import offer_fewer_cards
from bots.setup_model import ask_for_model
from bots.setup_prompts import ask_for_token, save_variable
from bots.stderr import say
from core.errors import SettingsError
from core.settings.env_file import ENV_FILE
from core.settings.environment import Settings
from core.settings.user_files import read_text
from core.text.escapes import escape_controls

_STEPS = """\
1. Create an application at https://discord.com/developers/applications
2. On its Installation page, set Install Link to None, and save. Until then, Discord won't let the bot be private.
3. On its Bot page, turn Public Bot off and Message Content Intent on, and save. Reset the token, and copy it.
"""
_WHICH_ROLES = """\
A server can be public. Which roles may use the bot, and so its computer?
Nobody else may, not even the server's owner, so include a role that you have yourself."""
_SECTION = '[channels."discord:*"]'


def run_setup_discord() -> None:
    settings = Settings.load()
    say(_STEPS)

    async def show_invite(token: str) -> None:
        async with new_client(settings) as client:
            await log_in(client, token)
            say("4. Add the bot to your server. This link asks for the least that it needs:\n")
            print(invite_link(client.application_id or 0), flush=True)

    token = ask_for_token("DISCORD_TOKEN", "", show_invite)
    if not token:
        return
    save_variable("DISCORD_TOKEN", token)
    if sys.stdin.isatty():
        _ask("\nPress Enter when it has joined. ")
    servers = asyncio.run(_fetch_servers(settings, token))
    if not servers:
        raise SettingsError("The bot is in no server yet. Open the link, and run this again.")
    guilds = _choose("Which servers should it serve?", {guild.id: guild.name for guild, _ in servers})
    roles: dict[int, str] = {}
    for guild, guild_roles in servers:
        if guild.id in guilds:
            roles |= {role.id: role.name for role in guild_roles if not role.managed}
    allowed = _choose(_WHICH_ROLES, roles)
    _save_users(settings, allowed)
    # The servers are saved last, so that nobody is served before the roles are saved.
    save_variable("DISCORD_GUILDS", ",".join(map(str, guilds)))
    ask_for_model(settings)
    offer_fewer_cards(settings)
    say(f"Saved in {ENV_FILE}. Now start or restart `shellhand serve`, and mention the bot in a channel.")


async def _fetch_servers(settings: Settings, token: str) -> list[tuple[discord.Guild, list[discord.Role]]]:
    async with new_client(settings) as client:
        await log_in(client, token)
        with discord_errors():
            return [(guild, await guild.fetch_roles()) async for guild in client.fetch_guilds()]


def _choose(question: str, choices: dict[int, str]) -> list[int]:
    """Returns the ids of the choices that the person picks by number, id or name."""
    numbered = dict(enumerate(choices, 1))
    ids_by_answer = {name.lower(): choice for choice, name in choices.items()}
    ids_by_answer |= {str(number): choice for number, choice in numbered.items()}
    ids_by_answer |= {str(choice): choice for choice in choices}
    say(f"\n{question}")
    for number, choice in numbered.items():
        say(f"  {number}. {escape_controls(choices[choice])}")
    while True:
        answers = re.split(r"\s*,\s*", _ask("Numbers, with commas between: ").lower())
        if all(answer in ids_by_answer for answer in answers):
            return [ids_by_answer[answer] for answer in answers]
        if not sys.stdin.isatty():
            raise SettingsError("That is none of the choices. Run this again.")


def _ask(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    if not line:
        raise SettingsError("\nNo answer was given, so no server is served yet. Run this again.")
    return line.strip()


def _save_users(settings: Settings, roles: list[int]) -> None:
    path = settings.settings_file
    line = "users = [" + ", ".join(f'"{role}"' for role in roles) + "]"
    text = read_text(path) if path.exists() else ""
    if "discord:*" in text:
        say(f"{path} has {_SECTION} already, and is left as it is. For these roles, put there: {line}")
        return
    try:
        path.write_text(f"{text.rstrip()}\n\n{_SECTION}\n{line}\n".lstrip(), "utf-8")
    except OSError as error:
        raise SettingsError(f"{path} can't be written: {error.strerror}. Put there: {_SECTION} {line}") from None
    say(f"Saved in {path}, as `users` under {_SECTION}. That list also takes the ids of people.")
