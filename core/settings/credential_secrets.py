"""Reads the secret that stands behind a credential, and says what is wrong with it."""

from collections.abc import Mapping
from functools import lru_cache

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.credential_table import CredentialTable
from core.settings.environment import variable_in
from core.settings.named_table import shown_name

_MIN_LENGTH = 6  # The proxy removes the value from replies, and a shorter one would turn up in downloads by chance.


def check_secrets(channels: Channels, labels: tuple[str, ...], variables: Mapping[str, str]) -> None:
    for label in labels:
        table = channels.named.credentials[label]
        secret = read_secret(label, table, variables)
        if table.app_key_env:
            parse_app_key(secret, table.app_key_env)


def read_secret(label: str, table: CredentialTable, variables: Mapping[str, str]) -> str:
    secret = variable_in(variables, table.secret_variable)
    name = shown_name(table.secret_variable, "app_key_env" if table.app_key_env else "env")
    if not secret:
        raise SettingsError(f"[credentials.{label}] needs its secret in {name}, which is not set. Put it in .env.")
    if table.app_key_env:
        return secret
    if not (secret.isascii() and secret.isprintable()):
        raise SettingsError(f"{name} holds a line break or an unusual character. Copy it again.")
    if len(secret) < _MIN_LENGTH:
        raise SettingsError(f"{name} is too short for a credential, which has at least {_MIN_LENGTH} characters.")
    return secret


@lru_cache(maxsize=16)
def parse_app_key(text: str, source: str) -> RSAPrivateKey:
    """A variable on one line has a backslash and an n for each line break."""
    try:
        key = load_pem_private_key(text.replace("\\n", "\n").encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise SettingsError(
            f"{source} should hold the whole text of the App's .pem file, from its BEGIN line to its END line. "
            "`shellhand setup github` saves it from that file."
        )
    return key
