"""Each channel's settings as they are at this moment. Ask each time, since they change while the bot runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from core.errors import SettingsError
from core.settings.channel_settings import ChannelSettings
from core.settings.channels_file import DEFAULTS, parse_channels, platform_key
from core.settings.network import PUBLIC
from core.settings.user_files import read_text

DEFAULT_FILE = Path("shellhand.toml")


@dataclass(frozen=True)
class Audience:
    """Who can see a channel."""

    is_private: bool
    person: frozenset[str] = frozenset()  # For a direct message, the ids of its one person and their roles.


class Channels:
    def __init__(self, tables: dict[str, ChannelSettings]) -> None:
        self.all = tables
        self.problem: str | None = None  # Why the file, as it is now, is not in force.
        self.on_change: list[Callable[[], None]] = []
        self.audiences: dict[str, Audience] = {}
        self.everyone: frozenset[str] = frozenset()  # The ids that stand for a whole server.
        self._unasked: str | None = None

    @classmethod
    def load(cls, path: Path | None) -> Self:
        """With no path, the default file, which may be missing."""
        if not path and _is_absent(DEFAULT_FILE):
            return cls.parse("")
        path = path or DEFAULT_FILE
        text = read_text(path)
        try:
            return cls.parse(text)
        except SettingsError as error:
            raise SettingsError("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(parse_channels(text))

    def __getitem__(self, channel: str) -> ChannelSettings:
        settings = self._as_written(channel)
        if channel.startswith("console:"):  # Whoever is at the console owns the settings, and is alone there.
            unasked = {"ask": "never", "always_ask": ()} if channel == self._unasked else {}
            return settings.model_copy(update={"users": None, "approvers": None, "approvals": 1, **unasked})
        return settings.plain() if self._is_out_of_sight(channel, settings) else settings

    @property
    def defaults(self) -> ChannelSettings:
        return self.all[DEFAULTS]

    @property
    def passed_on(self) -> set[str]:
        """The variables that enter some sandbox."""
        return {name for rules in self.all.values() for name in rules.env}

    def withholds_from(self, channel: str) -> bool:
        """Whether it goes without something that a channel in the team's sight would have."""
        written = self._as_written(channel)
        names_hosts = any(rule != PUBLIC for rule in written.network)
        return self[channel].is_plain and bool(written.provider == "ssh" or written.env or written.setup or names_hosts)

    def never_ask_in(self, channel: str) -> None:
        self._unasked = channel

    def adopt(self, newer: "Channels") -> None:
        self.all, self.problem = newer.all, None
        for tell in self.on_change:
            tell()

    def _as_written(self, channel: str) -> ChannelSettings:
        return self.all.get(channel) or self.all.get(platform_key(channel), self.defaults)

    def _is_out_of_sight(self, channel: str, settings: ChannelSettings) -> bool:
        """A private place that the file does not name, used by people whom it does not list."""
        audience = self.audiences.get(channel)
        if not audience or not audience.is_private or channel in self.all:
            return False
        if settings.users is None:
            return True
        lets_everyone_in = not self.everyone.isdisjoint(settings.users)
        return lets_everyone_in and audience.person.isdisjoint(set(settings.users) - self.everyone)


def _is_absent(path: Path) -> bool:
    """One that can't be reached, or a link to nothing, is an error: going on without it would drop every rule."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
