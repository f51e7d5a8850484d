"""Downloads the files that people attach on Slack."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bots.downloads import download
from core.errors import ChatError
from core.values import Attachment

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")


@asynccontextmanager
async def fetch(token: str, api_url: str, attachment: Attachment) -> AsyncIterator[AsyncIterator[bytes]]:
    async with download(attachment.url, _FILE_HOSTS, api_url, {"Authorization": f"Bearer {token}"}) as response:
        is_page = response.content_type == "text/html" and response.content_length != attachment.size
        if is_page and not attachment.name.lower().endswith((".html", ".htm")):
            raise ChatError("Slack sent its sign-in page instead. The app needs the files:read scope")
        yield response.content.iter_chunked(2**16)
