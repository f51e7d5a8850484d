"""A `[credentials.NAME]` table of the settings file."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, model_validator

from core.settings.channel_settings import list_of
from core.settings.named_table import NamedTable, names_a_variable
from core.settings.network import Address, is_same_host, parse_host
from core.settings.user_files import Lowered

HTTPS_PORT = 443

Writes = Literal["ask", "allow", "deny"]


def _check_app_id(value: object) -> str:
    if type(value) not in (int, str) or not re.fullmatch(r"[\w.]{1,40}", str(value)):
        raise ValueError('should be the App ID or the client ID from the settings of the App, such as "12345"')
    return str(value)


Hosts = Annotated[
    tuple[str, ...],
    list_of('hosts with no scheme, path or wildcard, such as ["github.com", "api.internal:8443"]', parse_host),
    BeforeValidator(lambda hosts: hosts or None),  # An empty list gets the same message.
]


class CredentialTable(NamedTable):
    noun = "credential"
    example_label = "github"
    needs: ClassVar = {
        "env": 'the name of its variable, as in env = "GITHUB_TOKEN"',
        "hosts": 'the hosts that may get it, as in hosts = ["github.com", "api.github.com"]',
    }

    env: Annotated[str, names_a_variable("the secret", "GITHUB_TOKEN")]
    hosts: Hosts
    writes: Annotated[Writes, Lowered] = "ask"
    app_id: Annotated[str, BeforeValidator(_check_app_id)] | None = None
    app_key_env: Annotated[str, names_a_variable("the App's private key", "GITHUB_APP_KEY")] | None = None

    @model_validator(mode="after")
    def _check_app(self) -> Self:
        if bool(self.app_id) != bool(self.app_key_env):
            raise ValueError("needs both app_id and app_key_env for a GitHub App, or neither")
        return self

    @property
    def secret_variable(self) -> str:
        """The variable of the bot's that holds the secret."""
        return self.app_key_env or self.env

    @property
    def addresses(self) -> list[Address]:
        return [(host, port or HTTPS_PORT) for host, port in filter(None, map(parse_host, self.hosts))]

    def address_for(self, host: str, port: int) -> Address | None:
        """Returns the address as this table spells it, if it is one of the credential's."""
        return next((each for each in self.addresses if each[1] == port and is_same_host(each[0], host)), None)
