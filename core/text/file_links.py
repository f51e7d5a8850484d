"""Finds the links and pictures in Markdown that name a file instead of a web page."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from core.text.markdown import MAX_LENGTH, address, parse

_MAX_LINKS = 50
_MAX_PATH_LENGTH = 1000
_FILE_SCHEME = re.compile(r"(?i)^(?:file|sandbox):(?://)?")  # OpenAI's models write `sandbox:/mnt/data/a.png`.
_ELSEWHERE = re.compile(r"(?i)[a-z][a-z0-9+.-]*:|//")


@dataclass(frozen=True)
class FileLink:
    path: str
    is_picture: bool


def file_links(markdown: str) -> list[FileLink]:
    """Returns the first few, and each path once. What stands in code is no link."""
    links: dict[str, FileLink] = {}
    for block in parse(markdown[:MAX_LENGTH]):
        for node in block.walk():
            if node.type in ("link", "image") and (path := path_in(address(node))):
                links.setdefault(path, FileLink(path, is_picture=node.type == "image"))
    return list(links.values())[:_MAX_LINKS]


def path_in(url: str) -> str | None:
    local = _FILE_SCHEME.sub("", url)
    if _ELSEWHERE.match(local):
        return None
    path = unquote(local.partition("#")[0])
    return path if path.strip() and path.isprintable() and len(path) <= _MAX_PATH_LENGTH else None
