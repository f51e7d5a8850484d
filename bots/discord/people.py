"""Looks up the members of the servers that the bot serves, and caches their roles."""

import time
from collections.abc import Collection
from contextlib import suppress

import discord
from cachetools import LRUCache, TTLCache

from bots.discord.api import DiscordRefusedError, discord_errors
from core.errors import ChatUnavailableError
from core.ports.chat import Member
from core.values import Membership, Person

_CACHE_SECONDS = 60
_MAX_CACHED = 10_000
_MAX_NOTIFIED = 100  # Discord refuses a longer list.


class People:
    def __init__(self, client: discord.Client, guilds: Collection[int]) -> None:
        self._client = client
        self._guilds = guilds
        self._cache: LRUCache[tuple[int, int], tuple[float, Member | None]] = LRUCache(_MAX_CACHED)
        self._names: TTLCache[int, str | None] = TTLCache(_MAX_CACHED, _CACHE_SECONDS)

    def remember(self, guild: int, user: discord.User | discord.Member) -> Member | None:
        """Caches the sender of an event, which saves a request to Discord."""
        member = None
        is_pending = getattr(user, "pending", False)  # Such a member has not accepted the server's rules yet.
        if not user.bot and not is_pending:
            member = Member(Person(id=str(user.id), name=user.display_name), _membership(user))
        self._cache[guild, user.id] = (time.monotonic(), member)
        return member

    async def member(self, channel: int, user: int) -> Member | None:
        """In a direct message, a member of any of the servers counts, with their roles from every server."""
        if self._client.user and user == self._client.user.id:
            return None
        guild = getattr(self._client.get_channel(channel), "guild", None)
        found = [await self._find_in_guild(each, user) for each in self._guilds if not guild or each == guild.id]
        members = [member for member in found if member]
        roles = tuple(role for member in members for role in member.membership.roles)
        membership = Membership(roles=roles, is_vouched_for=any(member.membership.is_vouched_for for member in members))
        return Member(members[0].person, membership) if members else None

    def nickname(self, guild: discord.Guild | None, user: int) -> str | None:
        """Returns the name in that server of someone who has been heard there. This costs no request."""
        _, member = self._cache.get((guild.id, user), (None, None)) if guild else (None, None)
        return member.person.name if member else None

    async def name(self, guild: discord.Guild | None, user: int) -> str | None:
        """Finds a name for a mention, also of a bot or an outsider. A message is not held up for want of one."""
        with suppress(ChatUnavailableError):
            if guild and (member := await self._find_in_guild(guild.id, user)):
                return member.person.name
            if user not in self._names:
                self._names[user] = await self._fetch_name(user)
        return self._names.get(user)

    def mention(self, user_or_role: str) -> str:
        return f"<@&{user_or_role}>" if self._is_role(user_or_role) else f"<@{user_or_role}>"

    def allowed_mentions(self, ids: Collection[str]) -> discord.AllowedMentions:
        """Lets a message notify only these people and roles. A server's own id would be everyone in it."""
        usable = [each for each in ids if each.isdecimal() and int(each) not in self._guilds][:_MAX_NOTIFIED]
        users = [discord.Object(each) for each in usable if not self._is_role(each)]
        roles = [discord.Object(each) for each in usable if self._is_role(each)]
        return discord.AllowedMentions(everyone=False, users=users or False, roles=roles or False, replied_user=False)

    def _is_role(self, user_or_role: str) -> bool:
        return user_or_role.isdecimal() and any(guild.get_role(int(user_or_role)) for guild in self._client.guilds)

    async def _fetch_name(self, user: int) -> str | None:
        with suppress(DiscordRefusedError), discord_errors():
            return (await self._client.fetch_user(user)).display_name
        return None

    async def _find_in_guild(self, guild_id: int, user: int) -> Member | None:
        cached_at, member = self._cache.get((guild_id, user), (None, None))
        guild = self._client.get_guild(guild_id)
        if not guild or (cached_at and time.monotonic() - cached_at < _CACHE_SECONDS):
            return member
        try:
            with discord_errors():
                return self.remember(guild_id, await guild.fetch_member(user))
        except DiscordRefusedError:
            self._cache[guild_id, user] = (time.monotonic(), None)
            return None


def _membership(user: discord.User | discord.Member) -> Membership:
    """Anyone may be able to join a server, so only its managers are vouched for. The owner has every permission."""
    if not isinstance(user, discord.Member):
        return Membership(is_vouched_for=False)
    roles = tuple(str(role.id) for role in user.roles)  # These include @everyone, whose id is the server's.
    return Membership(roles=roles, is_vouched_for=user.guild_permissions.manage_guild)
