"""Sends a link to the one person who asked for it, and says so in the thread."""

from dataclasses import dataclass

from core.browser import links
from core.browser.rights import refusal_for
from core.chat.outbound.poster import Poster
from core.errors import ChatError
from core.events import LinkRequested
from core.events.browser import purpose_of
from core.ports.chat import Chat
from core.ports.posts import Note, PrivateNote
from core.settings.browser_addresses import BrowserAddresses, is_local
from core.settings.channels import Channels
from core.store.database import Database
from core.store.posts import PostId
from core.text.wording import duration
from core.values import Thread

_OFF = "Links are off. Whoever runs the bot can turn them on by setting PORT in .env, and restarting it."


@dataclass(frozen=True)
class LinkSender:
    chat: Chat
    poster: Poster
    database: Database
    channels: Channels
    addresses: BrowserAddresses | None

    async def send(self, thread: Thread, request: LinkRequested) -> None:
        post_id = PostId(thread, request.seq)
        if not await self.database.run(lambda db: db.posts.exists(post_id)):
            note = await self._send_link(thread, request)
        else:  # The note was tried before, so the link has had its turn.
            note = Note("info", f"{request.by.name}, if no private link has come, ask for it again.")
        await self.poster.post(post_id, note)

    async def _send_link(self, thread: Thread, request: LinkRequested) -> Note:
        addresses = self.addresses
        if not addresses:
            return Note("info", _OFF)
        name, purpose = request.by.name, purpose_of(request.port)
        try:
            member = await self.chat.member(thread.channel, request.by.id)
            is_team_host = self.channels[thread.channel].provider == "ssh"
            if refusal := refusal_for(member, self.channels, thread.channel, request.port, is_team_host):
                return Note("failed", refusal)
            url = await self.database.run(lambda db: links.make_link(db, thread, request, addresses))
            note = PrivateNote(request.by.id, f"Open {purpose}", url, _terms(url, request), request.in_thread)
            await self.chat.send_privately(thread, note)
        except ChatError as error:
            return Note("failed", f"{name}, I could not send you the link, and never post one here. {error}.")
        return Note("info", f"{name}, I have sent you a link to {purpose}, {self.chat.where_private_notes_go}.")


def _terms(url: str, request: LinkRequested) -> str:
    terms = (
        f"It is for you alone. Open it within {duration(links.UNOPENED_SECONDS)}. "
        f"It then works in that browser for {duration(links.OPEN_SECONDS)}."
    )
    if not is_local(url):
        return terms
    setting = "SHELLHAND_PREVIEW_URL" if request.port else "SHELLHAND_PUBLIC_URL"
    return f"{terms} It opens only on the bot's own machine, until {setting} names a public address."
