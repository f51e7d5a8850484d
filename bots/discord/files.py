"""Downloads the files that Discord's messages show. It needs no client, so a worker can do it too."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from bots.downloads import download
from core.errors import ChatError
from core.settings.environment import Settings
from core.values import Attachment

FILE_HOSTS = (
    "cdn.discordapp.com",
    "media.discordapp.net",
    "images-ext-1.discordapp.net",  # These two hold Discord's copies of other sites' pictures.
    "images-ext-2.discordapp.net",
)
_USER_AGENT = "DiscordBot (shellhand, 1)"  # Discord may block a request whose agent has another form.
_SOURCE = re.compile(r"#(channels/\d+/messages/\d+)\Z")


def with_source(file: Attachment, channel: int, message: int) -> Attachment:
    """A link expires in a day, and its message then gives a new one. A fragment is never sent, so it can name that."""
    return file.model_copy(update={"url": f"{file.url}#channels/{channel}/messages/{message}"})


def unsigned(url: str) -> str:
    return re.split("[?#]", url)[0]


@asynccontextmanager
async def stream(settings: Settings, attachment: Attachment) -> AsyncIterator[AsyncIterator[bytes]]:
    get = partial(download, hosts=FILE_HOSTS, api_base=settings.discord_api_url, headers={})
    async with AsyncExitStack() as stack:
        try:
            response = await stack.enter_async_context(get(attachment.url))
        except ChatError as error:
            if "ex=" not in attachment.url:
                raise
            renewed = await _renew(settings, attachment.url)
            if not renewed:
                raise ChatError(f"{error}: its link has expired, or it was deleted. Attach it again") from error
            response = await stack.enter_async_context(get(renewed))
        yield response.content.iter_chunked(2**16)


async def _renew(settings: Settings, url: str) -> str | None:
    source = _SOURCE.search(url)
    if not source or not settings.discord_token:
        return None
    api = settings.discord_api_url.rstrip("/")
    headers = {"Authorization": f"Bot {settings.discord_token.get_secret_value()}", "User-Agent": _USER_AGENT}
    with suppress(ChatError):
        async with download(f"{api}/{source[1]}", (), api, headers) as response:
            message = await response.json()
        return next((link for link in _links(message) if unsigned(link) == unsigned(url)), None)
    return None


def _links(data: object) -> Iterator[str]:
    """A file can be anywhere in a message: attached, forwarded, or in an embed or a component."""
    if isinstance(data, list):
        for item in data:
            yield from _links(item)
    elif isinstance(data, dict):
        yield from filter(None, (data.get("url"), data.get("proxy_url")))
        yield from _links(list(data.values()))
