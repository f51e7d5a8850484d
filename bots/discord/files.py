"""Downloads the files that people attach on Discord."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bots.downloads import download
from core.values import Attachment

_FILE_HOSTS = ("cdn.discordapp.com", "media.discordapp.net")


@asynccontextmanager
async def fetch(api_url: str, attachment: Attachment) -> AsyncIterator[AsyncIterator[bytes]]:
    async with download(attachment.url, _FILE_HOSTS, api_url, headers={}) as response:
        yield response.content.iter_chunked(2**16)
