"""Says whether the bot is in the servers that it should serve, and may do its work there."""

from collections.abc import Sequence
from dataclasses import dataclass

import discord

from bots.discord.api import PERMISSIONS, discord_errors, invite_link

_PAGE_SIZE = 200


@dataclass(frozen=True)
class Server:
    id: int
    name: str
    granted: discord.Permissions | None  # None means that Discord did not say.

    @property
    def lacking(self) -> list[str]:
        if self.granted is None or self.granted.administrator:
            return []
        return [label for name, label in PERMISSIONS.items() if not getattr(self.granted, name)]


def connected_servers(client: discord.Client) -> list[Server]:
    return [Server(guild.id, guild.name, guild.me.guild_permissions if guild.me else None) for guild in client.guilds]


async def fetch_servers(client: discord.Client) -> list[Server]:
    """This needs no login to the gateway. discord.py's own `fetch_guilds` drops the permissions."""
    with discord_errors():
        guilds = await client.http.get_guilds(_PAGE_SIZE, with_counts=False)
    servers = []
    for guild in guilds:
        granted = discord.Permissions(int(guild["permissions"])) if "permissions" in guild else None
        servers.append(Server(int(guild["id"]), guild["name"], granted))
    return servers


def server_problems(client: discord.Client, wanted: Sequence[int], joined: Sequence[Server]) -> list[str]:
    problems = []
    for number in wanted:
        server = discord.utils.get(joined, id=number)
        if not server:
            problems.append(f"The bot is not in the server {number} of DISCORD_GUILDS. {servers_hint(client, joined)}")
        elif server.lacking:
            problems.append(f"In {server.name}, the bot lacks {', '.join(server.lacking)}. Give that to its role.")
    return problems


def servers_hint(client: discord.Client, joined: Sequence[Server]) -> str:
    if not joined:
        return f"The bot is in none yet. Invite it: {invite_link(client.application_id or 0)}"
    return "Set it to the ids that you want: " + ", ".join(f"{server.id} ({server.name})" for server in joined)
