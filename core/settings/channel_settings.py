"""The settings of one channel, and the checks on each value."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, field_validator

from core.errors import SettingsError
from core.settings.network import parse_network_rules
from core.settings.repos import Repo, check_names_differ
from core.settings.urls import parse_url
from core.settings.user_files import Lowered, UserPath, read_team_file
from core.values import Steps

LIMITS = ("memory_mb", "cpus", "max_processes", "disk_mb", "idle_seconds")
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# An id in lower case must have a digit, or it could be a person's name.
_MEMBER_ID = re.compile(r"[A-Z0-9_]+|[uw][a-z]*[0-9][a-z0-9]*")


def _unquote(value: object) -> object:
    """Accepts a number or a boolean that was written in quotes."""
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    return value


_MAY_BE_QUOTED = BeforeValidator(_unquote)
MAY_BE_ONE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Count = Annotated[int, Field(ge=1, strict=True), _MAY_BE_QUOTED]
Switch = Annotated[bool, Field(strict=True), _MAY_BE_QUOTED]


def list_of(description: str, is_valid: Callable[[str], object]) -> BeforeValidator:
    def check(value: object) -> tuple[str, ...]:
        if isinstance(value, list):  # Discord's ids are numbers, and people write them with no quotes.
            value = [str(item) if type(item) is int else item for item in value]
        if not isinstance(value, list | tuple) or not all(isinstance(v, str) and is_valid(v.strip()) for v in value):
            raise ValueError(f"should be a list of {description}")
        return tuple(dict.fromkeys(item.strip() for item in value))

    return BeforeValidator(check)


def _is_single_command(text: str) -> bool:
    try:
        words = shlex.split(text)
    except ValueError:
        return False
    return bool(words) and words[0] != "..." and not re.search(r"[;&|<>]", text)


MemberIds = Annotated[
    tuple[str, ...],
    list_of('member or role ids, such as ["U0123ABCD"]', _MEMBER_ID.fullmatch),
    AfterValidator(lambda ids: tuple(dict.fromkeys(map(str.upper, ids)))),
]
VariableNames = Annotated[
    tuple[str, ...],
    list_of('variable names, such as ["GITHUB_TOKEN"]', VARIABLE_NAME.fullmatch),
]
ModelLabels = Annotated[
    tuple[str, ...],
    list_of('names of [models] tables, such as ["main", "spare"]', bool),
    MAY_BE_ONE,
]
McpLabels = Annotated[tuple[str, ...], list_of('names of [mcp] tables, such as ["tickets"]', bool), MAY_BE_ONE]
Folders = Annotated[tuple[UserPath, ...], list_of('folders, such as ["./skills"]', bool), MAY_BE_ONE]
CredentialLabels = Annotated[tuple[str, ...], list_of('names of [credentials] tables, such as ["github"]', bool)]
Repos = Annotated[
    tuple[str, ...],
    list_of('addresses with no password, such as ["https://github.com/acme/shop.git"]', Repo.parse),
    AfterValidator(check_names_differ),
]
Commands = Annotated[tuple[str, ...], list_of('single commands, such as ["git push ..."]', _is_single_command)]


def _check_readable(path: Path) -> Path:
    try:
        read_team_file(path)
    except SettingsError as error:
        raise ValueError(f"should name a text file. {str(error).removesuffix('.')}") from None
    return path


TeamFile = Annotated[UserPath, AfterValidator(_check_readable)]


def _check_storage_class(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", name):
        raise ValueError('should be a name from `kubectl get storageclass`, such as "gp3"')
    return name


class ChannelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    sandbox: str = "auto"
    ssh_key: UserPath | None = None
    known_hosts: UserPath | None = None
    image: Annotated[str, Field(pattern=r"^\w\S*$")] | None = None
    storage_class: Annotated[str, AfterValidator(_check_storage_class)] | None = None
    network: Annotated[tuple[str, ...], BeforeValidator(parse_network_rules)] = ("public",)
    accept_pod_network: Switch = False
    memory_mb: Annotated[Count, Field(ge=128)] = 4096
    cpus: Annotated[float, Field(ge=0.1, le=1024, strict=True), _MAY_BE_QUOTED] = 2
    max_processes: Annotated[Count, Field(ge=64)] = 512
    disk_mb: Annotated[Count, Field(ge=1000)] = 20_000
    idle_seconds: Count = 1800
    setup: TeamFile | None = None
    env: VariableNames = ()
    credentials: CredentialLabels = ()
    repos: Repos = ()
    mcp: McpLabels = ()
    skills: Folders = ()
    model: ModelLabels = ()  # With none, the channel has the environment's model.
    prompt: TeamFile | None = None
    extra_prompt: TeamFile | None = None
    max_tasks: Annotated[Count, Field(le=100_000)] = 16
    messages_per_minute: Count = 240
    max_steps: Count = 50
    max_seconds: Count = 3600
    max_tokens: Count = 2_000_000
    daily_tokens: Count = 20_000_000
    person_daily_tokens: Count | None = None
    standing_daily_tokens: Count | None = None
    context_tokens: Annotated[Count, Field(ge=2000)] = 60_000
    ask: Annotated[Literal["risky", "write", "outside", "never"], Lowered] = "risky"
    always_ask: Commands = ()
    never_ask: Commands = ()
    approval_timeout: Annotated[float, Field(gt=0, le=30 * 24 * 3600, strict=True), _MAY_BE_QUOTED] = 900
    users: MemberIds | None = None  # None allows everyone whom the platform vouches for.
    approvers: MemberIds | None = None
    approvals: Count = 1
    self_approval: Switch = True
    steps: Annotated[Steps, Lowered] = "each"

    _is_plain: bool = PrivateAttr(False)

    @field_validator("sandbox")
    @classmethod
    def _check_sandbox(cls, value: str) -> str:
        if value.lower() in ("auto", "local", "docker", "kubernetes"):
            return value.lower()
        url = parse_url(value, "ssh")
        if not url or url.path != "/":
            raise ValueError('should be "auto", "local", "docker", "kubernetes" or "ssh://user@host:port"')
        if url.password:
            raise ValueError("can't hold a password. Use ssh_key or the SSH agent")
        return "ssh://" + value.partition("://")[2]  # The scheme may have been in capitals.

    @property
    def who_approves(self) -> tuple[str, ...] | None:
        return self.users if self.approvers is None else self.approvers

    @property
    def standing_limit(self) -> int:
        """By default, most of a day's tokens are left for people."""
        return self.standing_daily_tokens or self.daily_tokens // 4

    @property
    def provider(self) -> str:
        return self.sandbox.partition(":")[0]

    @property
    def is_plain(self) -> bool:
        """Returns whether `plain` made these settings."""
        return self._is_plain

    def with_people_of(self, platform: str) -> Self:
        """One list in `[defaults]` may name people of both platforms. Only Discord's ids are numbers."""
        changes = {}
        for name, ids in (("users", self.users), ("approvers", self.approvers)):
            own = tuple(each for each in ids or () if each.isdecimal() == (platform == "discord"))
            if ids and own != ids:
                changes[name] = own
        return self.model_copy(update=changes) if changes else self

    def plain(self) -> Self:
        """Returns the same rules and limits, without the settings that give access to the team's own systems."""
        changes: dict[str, object] = {"setup": None, "accept_pod_network": False}
        changes |= dict.fromkeys(("env", "credentials", "repos", "mcp"), ())
        if self.provider == "ssh":
            changes |= {"sandbox": "auto", "ssh_key": None, "known_hosts": None}
        plain = self.model_copy(update=changes)
        plain._is_plain = True
        return plain
