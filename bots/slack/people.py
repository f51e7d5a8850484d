"""Looks up people in the Slack workspace, and caches their profiles."""

import time
from dataclasses import dataclass
from typing import Any

import structlog
from cachetools import LRUCache
from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import SlackRefusedError, slack_errors
from bots.slack.credentials import Identity
from core.errors import ChatUnavailableError
from core.values import Person

logger = structlog.get_logger()

_CACHE_SECONDS = 300
_CACHE_SIZE = 5000
_NON_MEMBER_FLAGS = ("is_bot", "is_app_user", "is_restricted", "is_ultra_restricted", "is_stranger", "deleted")


@dataclass(frozen=True)
class Profile:
    person: Person
    is_member: bool
    read_at: float
    timezone: str | None = None


class People:
    def __init__(self, client: AsyncWebClient, identity: Identity) -> None:
        self._client = client
        self._identity = identity
        self._profiles: LRUCache[str, Profile] = LRUCache(_CACHE_SIZE)  # A stale profile still serves in an outage.

    async def profile(self, user: str) -> Profile:
        if user == self._identity.user:
            return Profile(Person(id=user, name="shellhand"), is_member=False, read_at=0)
        cached = self._profiles.get(user)
        if cached and time.monotonic() - cached.read_at < _CACHE_SECONDS:
            return cached
        try:
            with slack_errors():
                info: dict[str, Any] = (await self._client.users_info(user=user))["user"]
        except SlackRefusedError as error:
            logger.warning("user unknown, so ignored", user=user, cause=str(error))
            return Profile(Person(id=user, name=user), is_member=False, read_at=0)
        except ChatUnavailableError:
            if cached:  # An outage must not stand in the way of a stop.
                return cached
            raise
        name = (info.get("profile") or {}).get("display_name") or info.get("real_name") or info.get("name") or user
        person = Person(id=user, name=name)
        self._profiles[user] = Profile(person, self._is_member(user, info), time.monotonic(), info.get("tz"))
        return self._profiles[user]

    def _is_member(self, user: str, info: dict[str, Any]) -> bool:
        if user == "USLACKBOT" or any(info.get(flag) for flag in _NON_MEMBER_FLAGS):
            return False
        if info.get("team_id") == self._identity.team:
            return True
        organisation = (info.get("enterprise_user") or {}).get("enterprise_id")
        return bool(organisation) and organisation == self._identity.organisation
