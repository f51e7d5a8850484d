"""Lets a browser in with a private link, for as long as that holds."""

from collections.abc import Mapping
from dataclasses import dataclass

from core.browser.links import InAnotherBrowserError, NoSuchLinkError, claim, digest_of
from core.chat.inbound.visitors import Rights, Visitors
from core.errors import ChatUnavailableError, StoreError
from core.settings.browser_addresses import BrowserAddresses
from core.store.links import PrivateLink
from core.thread.log import ThreadLogs
from sandboxes.client.pool import SandboxPool

PASSING = (ChatUnavailableError, StoreError)  # After these, the browser should try again.
RECHECK_SECONDS = 1


@dataclass(frozen=True)
class Door:
    addresses: BrowserAddresses
    logs: ThreadLogs
    sandboxes: SandboxPool
    visitors: Mapping[str, Visitors]

    async def enter(self, token: str, browser: str, site: str | None) -> PrivateLink:
        """`site` is the preview that the browser has come to. Raises `KeptOutError`, or one of `PASSING`."""
        link = await self.logs.database.run(lambda db: db.links.get(digest_of(token)))
        if not link or link.site != site:
            raise NoSuchLinkError
        await self.rights_of(link)
        claimed = await self.logs.database.run(lambda db: claim(db, self.logs, link, browser))
        if claimed.browser != digest_of(browser):
            raise InAnotherBrowserError
        await self.follow_settings(link.channel)
        return claimed

    async def rights_of(self, link: PrivateLink) -> Rights:
        return await self.visitors_of(link).rights_of(link)

    def visitors_of(self, link: PrivateLink) -> Visitors:
        platform = link.channel.partition(":")[0]
        if platform not in self.visitors:
            raise ChatUnavailableError(f"{platform} is not connected")
        return self.visitors[platform]

    async def follow_settings(self, channel: str) -> None:
        """A task stays where it is, even if the settings have come to name another sandbox."""
        if not await self.logs.database.run(lambda db: db.threads.busy(channel)):
            await self.sandboxes.get(channel).follow_settings()
