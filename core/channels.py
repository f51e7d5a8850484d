"""Each channel's settings, from `shellhand.toml`."""

import difflib
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from core.errors import SettingsError
from core.network import network_rules
from core.toml_file import line_of, parse_toml
from core.user_files import Lowered, UserPath, describe_problem, read_team_file, read_text

DEFAULT_FILE = Path("shellhand.toml")
CHANNEL_KEY = re.compile(
    r"slack:[A-Z0-9]+|discord:[0-9]+|(?:slack|discord|console):\*|console:[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
)
_PERSON = re.compile(r"[A-Z0-9_]+|[uw][a-z]*[0-9][a-z0-9]*")  # In small letters, a digit tells an id from a name.
_MOST_PROBLEMS_SHOWN = 20

KeyPath = tuple[str, ...]


def _unquoted(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    return value


_UNQUOTED = BeforeValidator(_unquoted)
Count = Annotated[int, Field(ge=1, strict=True), _UNQUOTED]


def _list_of(description: str, is_valid: Callable[[str], object]) -> BeforeValidator:
    def check(value: object) -> tuple[str, ...]:
        if isinstance(value, list):  # Discord's ids are numbers, and people write them so.
            value = [str(item) if type(item) is int else item for item in value]
        if not isinstance(value, list | tuple) or not all(isinstance(v, str) and is_valid(v.strip()) for v in value):
            raise ValueError(f"should be a list of {description}")
        return tuple(dict.fromkeys(item.strip() for item in value))

    return BeforeValidator(check)


def _is_command(text: str) -> bool:
    try:
        return shlex.split(text)[:1] not in ([], ["..."]) and not re.search(r"[;&|<>]", text)
    except ValueError:
        return False


People = Annotated[
    tuple[str, ...],
    _list_of('member or role ids, such as ["U0123ABCD"]', _PERSON.fullmatch),
    AfterValidator(lambda ids: tuple(dict.fromkeys(map(str.upper, ids)))),
]
Names = Annotated[
    tuple[str, ...],
    _list_of('variable names, such as ["GITHUB_TOKEN"]', re.compile(r"[A-Za-z_][A-Za-z0-9_]*").fullmatch),
]
Commands = Annotated[tuple[str, ...], _list_of('single commands, such as ["git push ..."]', _is_command)]


def _readable(path: Path) -> Path:
    try:
        read_team_file(path)
    except SettingsError as error:
        raise ValueError(f"should name a text file. {str(error).removesuffix('.')}") from None
    return path


TeamFile = Annotated[UserPath, AfterValidator(_readable)]


class ChannelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    sandbox: str = "auto"
    ssh_key: UserPath | None = None
    known_hosts: UserPath | None = None
    image: Annotated[str, Field(pattern=r"^\w\S*$")] | None = None
    network: Annotated[tuple[str, ...], BeforeValidator(network_rules)] = ("public",)
    memory_mb: Annotated[Count, Field(ge=128)] = 4096
    cpus: Annotated[float, Field(ge=0.1, le=1024, strict=True), _UNQUOTED] = 2
    max_processes: Annotated[Count, Field(ge=64)] = 512
    disk_mb: Annotated[Count, Field(ge=1000)] = 20_000
    idle_seconds: Count = 1800
    setup: TeamFile | None = None
    env: Names = ()
    prompt: TeamFile | None = None
    extra_prompt: TeamFile | None = None
    max_tasks: Annotated[Count, Field(le=100_000)] = 16
    messages_per_minute: Count = 240
    max_steps: Count = 50
    max_seconds: Count = 3600
    max_tokens: Count = 2_000_000
    daily_tokens: Count = 20_000_000
    context_tokens: Annotated[Count, Field(ge=2000)] = 60_000
    ask: Annotated[Literal["risky", "write", "never"], Lowered] = "risky"
    always_ask: Commands = ()
    never_ask: Commands = ()
    approval_timeout: Annotated[float, Field(gt=0, le=30 * 24 * 3600, strict=True), _UNQUOTED] = 900
    users: People | None = None  # None for every full member.
    approvers: People | None = None
    approvals: Count = 1

    @field_validator("sandbox")
    @classmethod
    def _check_sandbox(cls, value: str) -> str:
        if value.lower() in ("auto", "local", "docker", "kubernetes"):
            return value.lower()
        try:
            url = urlsplit(value)
            valid = url.scheme == "ssh" and url.hostname and url.port != 0 and url.path in ("", "/")
        except ValueError:
            valid = False
        if not valid:
            raise ValueError('should be "auto", "local", "docker", "kubernetes" or "ssh://user@host:port"')
        if url.password:
            raise ValueError("can't hold a password. Use ssh_key or the SSH agent")
        return url.geturl()

    @property
    def who_approves(self) -> tuple[str, ...] | None:
        return self.users if self.approvers is None else self.approvers

    @property
    def provider(self) -> str:
        return self.sandbox.partition(":")[0]


class Channels:
    def __init__(self, defaults: ChannelSettings, named: dict[str, ChannelSettings]) -> None:
        self.defaults, self.named = defaults, named

    def __getitem__(self, channel: str) -> ChannelSettings:
        settings = self.named.get(channel) or self.named.get(_every(channel), self.defaults)
        if channel.startswith("console:"):  # Whoever is at the console owns the settings, and is alone there.
            return settings.model_copy(update={"users": None, "approvers": None, "approvals": 1})
        return settings

    @property
    def all(self) -> dict[str, ChannelSettings]:
        return {"[defaults]": self.defaults, **self.named}

    @property
    def passed_on(self) -> set[str]:
        """The variables that enter some sandbox."""
        return {name for rules in self.all.values() for name in rules.env}

    def never_asking(self, channel: str) -> Self:
        settings = self[channel].model_copy(update={"ask": "never", "always_ask": ()})
        return type(self)(self.defaults, {**self.named, channel: settings})

    @classmethod
    def load(cls, path: Path | None) -> Self:
        """With no path, the default file, which may be missing."""
        if not path and not DEFAULT_FILE.exists():
            return cls.parse("")
        path = path or DEFAULT_FILE
        text = read_text(path)
        try:
            return cls.parse(text)
        except SettingsError as error:
            raise SettingsError("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None

    @classmethod
    def parse(cls, text: str) -> Self:
        document = parse_toml(text)
        if problems := list(islice(_problems(document), _MOST_PROBLEMS_SHOWN)):
            raise SettingsError("\n".join(_placed(problem, path, text) for path, problem in problems))
        defaults, tables = document.get("defaults", {}), document.get("channels", {})
        named = {key: ChannelSettings(**defaults | tables.get(_every(key), {}) | own) for key, own in tables.items()}
        for title, settings in {"[defaults]": ChannelSettings(**defaults), **named}.items():
            may_name_roles = any(map(str.isdecimal, settings.who_approves or ()))
            if settings.who_approves and len(settings.who_approves) < settings.approvals and not may_name_roles:
                raise SettingsError(f"{title} needs {settings.approvals} approvals, but fewer people may approve.")
        return cls(ChannelSettings(**defaults), named)


def _every(channel: str) -> str:
    """The key for all of its platform's channels."""
    return f"{channel.partition(':')[0]}:*"


def _problems(document: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    for name in document:
        if name in ChannelSettings.model_fields:
            yield (name,), f"{name} belongs under a [defaults] line."
        elif name not in ("defaults", "channels"):
            yield (name,), _unknown(name, ("defaults", "channels"))
    yield from _table_problems(("defaults",), "[defaults]", document.get("defaults", {}))
    channels = document.get("channels", {})
    if not isinstance(channels, dict):
        yield ("channels",), 'channels should be tables such as [channels."slack:C0123ABCD"].'
        return
    for key, table in channels.items():
        path = ("channels", key)
        if not CHANNEL_KEY.fullmatch(key):
            yield path, f'"{key}" is not a channel key such as "slack:C0123ABCD". !status shows a channel\'s key.'
        yield from _table_problems(path, f'[channels."{key}"]', table)


def _table_problems(path: KeyPath, title: str, table: object) -> Iterator[tuple[KeyPath, str]]:
    if not isinstance(table, dict):
        yield path, f"{title} should be a table."
        return
    try:
        ChannelSettings.model_validate(table)
    except ValidationError as error:
        for problem in error.errors():
            name, is_unknown = str(problem["loc"][0]), problem["type"] == "extra_forbidden"
            words = _unknown(name, ChannelSettings.model_fields) if is_unknown else describe_problem(problem)
            yield (*path, name), f"{title} {words}"


def _placed(problem: str, path: KeyPath, text: str) -> str:
    line = line_of(path, text)
    return f"line {line}: {problem}" if line else problem


def _unknown(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"The settings here are: {', '.join(known)}."
    return f"{name} is not a setting. {hint}"
