"""The settings that come from the environment, and then from `.env` in the working folder."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    model_validator,
)

from core.errors import SettingsError
from core.settings.browser_addresses import BrowserAddresses, WildcardAddress
from core.settings.channels import DEFAULT_FILE, Channels
from core.settings.env_file import ENV_FILE, find_misspelt_names, read_env_file, without_blank_values
from core.settings.model_address import is_claude
from core.settings.model_table import Api
from core.settings.proxies import PROXY_VARIABLES, check_network_variables, proxy_passwords
from core.settings.urls import WebAddress, parse_url
from core.settings.user_files import Lowered, UserPath, describe_problem
from core.text.masking.masker import Masker

KEY_VARIABLES = "OPENAI_API_KEY or ANTHROPIC_API_KEY"
LOCAL_MODEL = "local"


def _check_websocket_address(value: str) -> str:
    if not parse_url(value, "ws", "wss"):
        raise ValueError("should be an address that starts with ws:// or wss://")
    return value


def _parse_server_ids(value: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9,\s]+", value):
        raise ValueError("should be server ids with commas between. `shellhand setup discord` lists them")
    return tuple(map(int, re.findall(r"[0-9]+", value)))


def has_only_token_characters(text: str) -> bool:
    return all("!" <= character <= "~" for character in text)


def _check_token(value: SecretStr) -> SecretStr:
    if not has_only_token_characters(value.get_secret_value()):
        raise ValueError("holds a space or an unusual character. Copy it again")
    return value


Token = Annotated[SecretStr, AfterValidator(_check_token)]


class Settings(BaseModel):
    """Each field is the variable of that name in capitals."""

    model_config = ConfigDict(frozen=True, alias_generator=str.upper)

    slack_bot_token: Token | None = None
    slack_app_token: Token | None = None
    slack_signing_secret: Token | None = None
    slack_api_url: WebAddress = "https://slack.com/api/"

    discord_token: Token | None = None
    discord_guilds: Annotated[tuple[int, ...], BeforeValidator(_parse_server_ids)] = ()
    discord_api_url: WebAddress = "https://discord.com/api/v10/"
    discord_gateway_url: Annotated[str, AfterValidator(_check_websocket_address)] = "wss://gateway.discord.gg/"

    openai_api_key: Token | None = None
    openai_base_url: WebAddress | None = None
    anthropic_api_key: Token | None = None
    anthropic_base_url: WebAddress | None = None
    shellhand_model: str | None = None
    shellhand_model_api: Api | None = None

    shellhand_search: Annotated[Literal["ddgs", "searxng", "serper"], Lowered] | None = None
    shellhand_search_url: WebAddress | None = None
    shellhand_search_key: Token | None = None

    shellhand_home: UserPath = Field(default_factory=lambda: platformdirs.user_data_path("shellhand"))
    shellhand_cache: UserPath = Field(default_factory=lambda: platformdirs.user_cache_path("shellhand"))
    shellhand_config: UserPath | None = None
    shellhand_debian_mirror: WebAddress | None = None
    shellhand_max_sandboxes: Annotated[int, Field(ge=1)] = 64
    shellhand_max_tasks: Annotated[int, Field(ge=1)] = 256
    shellhand_retention_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    docker_host: str | None = None
    kubeconfig: str | None = None
    database_url: SecretStr | None = None
    shellhand_public_url: WebAddress | None = None
    shellhand_preview_url: WildcardAddress | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None

    _variables: Mapping[str, str] = PrivateAttr({})
    _masker: Masker = PrivateAttr()

    def model_post_init(self, _context: object) -> None:
        own_secrets = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        self._masker = Masker([*own_secrets, *proxy_passwords()])

    @classmethod
    def load(cls) -> Self:
        check_network_variables()
        variables = read_variables()
        _refuse_misspelt_names(variables)
        return cls.parse(variables)

    @classmethod
    def parse(cls, variables: Mapping[str, str]) -> Self:
        try:
            settings = cls.model_validate(variables)
        except ValidationError as error:
            raise SettingsError("\n".join(map(describe_problem, error.errors()))) from None
        settings._variables = variables
        return settings

    def adopt(self, channels: Channels, variables: Mapping[str, str] | None = None) -> None:
        """Masks from now on the secrets in the variables that the settings file names.

        `variables`, if given, replaces the values that were read at start-up.
        """
        shared = channels.sandbox_variable_names
        own_secrets = self._own_secret_names() | {name.upper() for name in channels.key_variable_names}
        if refused := sorted(name for name in shared if name.upper() in own_secrets):
            raise SettingsError(f"env names {refused[0]}, which is shellhand's own secret and never enters a sandbox.")
        credentials = {name.upper() for name in channels.credential_variable_names}
        if refused := sorted(name for name in shared if name.upper() in credentials):
            raise SettingsError(
                f"env names {refused[0]}, which holds a credential and never enters a sandbox. Take it out of env, "
                "and list the credential under `credentials` there."
            )
        if variables is not None:
            self._variables = variables
        self._masker.learn({name: self.variable(name) or "" for name in shared})
        withheld = channels.key_variable_names | channels.credential_variable_names
        self._masker.learn_own(self.variable(name) or "" for name in withheld)

    def _own_secret_names(self) -> set[str]:
        names = {name.upper() for name, value in self if isinstance(value, SecretStr)}
        if not self.uses_anthropic:  # Then the key may be there for the team's own programs.
            names.discard("ANTHROPIC_API_KEY")
        if proxy_passwords():
            names.update(PROXY_VARIABLES)
        return names

    @property
    def variables(self) -> Mapping[str, str]:
        return self._variables

    def variable(self, name: str) -> str | None:
        return variable_in(self._variables, name)

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.shellhand_model_api == "anthropic" and not self._has_anthropic:
            raise ValueError("SHELLHAND_MODEL_API is anthropic, so set ANTHROPIC_API_KEY or ANTHROPIC_BASE_URL")
        if self.uses_local_model and self.shellhand_model and not self._names_local_model:
            raise ValueError(
                "SHELLHAND_MODEL is set, but not where to find it: "
                "set OPENAI_API_KEY, ANTHROPIC_API_KEY or OPENAI_BASE_URL"
            )
        return self

    @model_validator(mode="after")
    def _check_search(self) -> Self:
        if self.search_service == "searxng" and not self.shellhand_search_url:
            raise ValueError("SHELLHAND_SEARCH is searxng, so set SHELLHAND_SEARCH_URL to its address")
        if self.search_service == "serper" and not self.shellhand_search_key:
            raise ValueError("SHELLHAND_SEARCH is serper, so set SHELLHAND_SEARCH_KEY to your key for it")
        return self

    @property
    def search_service(self) -> str:
        if self.shellhand_search:
            return self.shellhand_search
        if self.shellhand_search_key:
            return "serper"
        return "searxng" if self.shellhand_search_url else "ddgs"

    @property
    def masker(self) -> Masker:
        return self._masker

    @property
    def uses_local_model(self) -> bool:
        """OPENAI_BASE_URL always wins, since the team's server may have a model named "local" too."""
        if self.openai_base_url:
            return False
        return self._names_local_model or not (self.openai_api_key or self._has_anthropic)

    @property
    def uses_anthropic(self) -> bool:
        if self.uses_local_model or not self._has_anthropic:
            return False
        if self.shellhand_model_api == "anthropic":
            return True
        return not self.openai_base_url and (not self.openai_api_key or is_claude(self.shellhand_model or ""))

    @property
    def _has_anthropic(self) -> bool:
        return bool(self.anthropic_api_key or self.anthropic_base_url)

    @property
    def has_chosen_model(self) -> bool:
        return not self.uses_local_model or self._names_local_model

    @property
    def has_chosen_local_model(self) -> bool:
        return self.uses_local_model and self._names_local_model

    @property
    def _names_local_model(self) -> bool:
        return (self.shellhand_model or "").lower() == LOCAL_MODEL

    @property
    def settings_file(self) -> Path:
        return self.shellhand_config or DEFAULT_FILE

    @property
    def public_url(self) -> str:
        """It ends in a slash."""
        return self.shellhand_public_url or f"http://localhost:{self.port}/"

    @property
    def browser_addresses(self) -> BrowserAddresses | None:
        if not self.port:
            return None
        return BrowserAddresses(self.public_url, self.shellhand_preview_url or f"http://*.localhost:{self.port}")

    @property
    def has_chat_token(self) -> bool:
        return bool(self.slack_bot_token or self.slack_app_token or self.discord_token)


def read_variables() -> dict[str, str]:
    return read_env_file(ENV_FILE) | without_blank_values(os.environ)


def variable_in(variables: Mapping[str, str], name: str) -> str | None:
    return variables.get(name) or variables.get(name.upper())


def _refuse_misspelt_names(variables: Mapping[str, str]) -> None:
    known = [name.upper() for name in Settings.model_fields]
    misspelt = find_misspelt_names(ENV_FILE, known, variables)
    if not misspelt:
        return
    config = variables.get("SHELLHAND_CONFIG")
    channels = Channels.load(Path(os.path.expanduser(config)) if config else None)
    for name in channels.sandbox_variable_names | channels.key_variable_names | channels.credential_variable_names:
        misspelt.pop(name.upper(), None)
    if misspelt:
        hint = "If it is meant for sandboxes, list it under `env` in shellhand.toml."
        raise SettingsError("\n".join([*misspelt.values(), hint]))
