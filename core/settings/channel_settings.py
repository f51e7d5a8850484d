"""What can be set for a channel."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, field_validator

from core.errors import SettingsError
from core.settings.network import network_rules
from core.settings.user_files import Lowered, UserPath, read_team_file

LIMITS = ("memory_mb", "cpus", "max_processes", "disk_mb", "idle_seconds")
_PERSON = re.compile(r"[A-Z0-9_]+|[uw][a-z]*[0-9][a-z0-9]*")  # In small letters, a digit tells an id from a name.


def _unquoted(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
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
    accept_pod_network: Annotated[bool, Field(strict=True), _UNQUOTED] = False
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
    users: People | None = None  # None for those whom the platform vouches for.
    approvers: People | None = None
    approvals: Count = 1

    _is_plain: bool = PrivateAttr(False)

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

    @property
    def is_plain(self) -> bool:
        return self._is_plain

    def plain(self) -> Self:
        """The same rules and limits, with nothing that opens the team's own systems."""
        off_the_host = {"sandbox": "auto", "ssh_key": None, "known_hosts": None} if self.provider == "ssh" else {}
        plain = self.model_copy(update={"env": (), "setup": None, "accept_pod_network": False, **off_the_host})
        plain._is_plain = True
        return plain
