"""A repository that a channel's `repos` names."""

import re
from dataclasses import dataclass
from typing import Self

from core.settings.urls import parse_url

_PATH = re.compile(r"(?:/[\w~][\w.~+ -]*|/\.[\w-][\w.-]*)+")


@dataclass(frozen=True)
class Repo:
    url: str
    host: str
    port: int
    path: str  # An example is "acme/shop".

    @classmethod
    def parse(cls, text: str) -> Self | None:
        url = parse_url(text, "https", "http")
        if not url or url.password or url.query_string or url.fragment:
            return None
        path = url.path.rstrip("/").removesuffix(".git")
        if not _PATH.fullmatch(path):
            return None
        return cls(str(url).rstrip("/"), url.raw_host or "", url.port or 0, path[1:])

    @property
    def owner(self) -> str:
        return self.path.partition("/")[0]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def parse_repos(urls: tuple[str, ...]) -> list[Repo]:
    return list(filter(None, map(Repo.parse, urls)))


def check_names_differ(urls: tuple[str, ...]) -> tuple[str, ...]:
    names = [repo.name for repo in parse_repos(urls)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"has two that are named {twice}, and each needs a folder of that name. Drop one")
    return urls
