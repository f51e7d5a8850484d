"""The current settings of every channel. Look them up at each use, since they change while the bot runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from core.errors import SettingsError
from core.settings.channel_settings import ChannelSettings
from core.settings.channels_file import DEFAULTS, parse_file, platform_key
from core.settings.credential_table import CredentialTable
from core.settings.network import PUBLIC
from core.settings.sections import NamedTables
from core.settings.user_files import read_text
from core.values import is_console

DEFAULT_FILE = Path("shellhand.toml")


@dataclass(frozen=True)
class Audience:
    """An audience says who can see a channel."""

    is_private: bool
    person: frozenset[str] = frozenset()  # In a direct message, this holds the ids of the person and their roles.


class Channels:
    def __init__(self, tables: dict[str, ChannelSettings], named: NamedTables) -> None:
        self.all = tables
        self.named = named
        self.problem: str | None = None  # This says why the latest edit of the file was refused.
        self.on_change: list[Callable[[], None]] = []
        self.audiences: dict[str, Audience] = {}
        self.everyone: frozenset[str] = frozenset()  # Each of these ids stands for a whole server.
        self._channel_without_approvals: str | None = None

    @classmethod
    def load(cls, path: Path | None) -> Self:
        """With no path, this loads the default file, which may be missing."""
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
        return cls(*parse_file(text))

    def __getitem__(self, channel: str) -> ChannelSettings:
        settings = self._as_written(channel)
        if is_console(channel):  # Whoever is at the console owns the settings, and is alone there.
            changes: dict[str, object] = {"users": None, "approvers": None, "approvals": 1, "self_approval": True}
            if self.never_asks_in(channel):
                changes |= {"ask": "never", "always_ask": ()}
            return settings.model_copy(update=changes)
        if self._is_unlisted_and_private(channel, settings):
            settings = settings.plain()
        return settings.with_people_of(channel.partition(":")[0])

    @property
    def defaults(self) -> ChannelSettings:
        return self.all[DEFAULTS]

    @property
    def sandbox_variable_names(self) -> set[str]:
        """Returns the names of the variables that enter any sandbox."""
        return {name for rules in self.all.values() for name in rules.env}

    @property
    def key_variable_names(self) -> set[str]:
        """Names the variables that hold the keys of models and MCP servers, and the secrets of webhooks."""
        of_models = {table.key_variable for table in self.named.models.values() if table.key_variable}
        of_servers = {table.token_env for table in self.named.mcp.values() if table.token_env}
        return of_models | of_servers | self.named.webhook_variables

    @property
    def credential_variable_names(self) -> set[str]:
        """Returns the names of the variables that hold the secrets of credentials."""
        return {table.secret_variable for table in self.named.credentials.values()}

    def credentials_of(self, channel: str) -> dict[str, CredentialTable]:
        return {label: self.named.credentials[label] for label in self[channel].credentials}

    def never_asks_in(self, channel: str) -> bool:
        return channel == self._channel_without_approvals

    @property
    def model_labels_in_use(self) -> list[str]:
        return list(dict.fromkeys(label for rules in self.all.values() for label in rules.model))

    def withholds_from(self, channel: str) -> bool:
        """Returns whether the channel, because it is private, lacks access that its settings would give."""
        written = self._as_written(channel)
        names_hosts = any(rule != PUBLIC for rule in written.network)
        has_secrets = written.env or written.setup or written.credentials or written.repos or written.mcp
        gives_access = bool(written.provider == "ssh" or has_secrets or names_hosts)
        return self[channel].is_plain and gives_access

    def turn_off_approvals_in(self, channel: str) -> None:
        self._channel_without_approvals = channel

    def adopt(self, newer: "Channels") -> None:
        self.all = newer.all
        self.named = newer.named
        self.problem = None
        for listener in self.on_change:
            listener()

    def _as_written(self, channel: str) -> ChannelSettings:
        return self.all.get(channel) or self.all.get(platform_key(channel), self.defaults)

    def _is_unlisted_and_private(self, channel: str, settings: ChannelSettings) -> bool:
        """Returns whether the channel is private, and the file names neither the channel nor its users."""
        audience = self.audiences.get(channel)
        if not audience or not audience.is_private or channel in self.all or channel in self.named.channels:
            return False
        if settings.users is None:
            return True
        lets_everyone_in = not self.everyone.isdisjoint(settings.users)
        return lets_everyone_in and audience.person.isdisjoint(set(settings.users) - self.everyone)


def _is_absent(path: Path) -> bool:
    """A broken link or an unreachable file does not count as absent: going on without it would drop every rule."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
