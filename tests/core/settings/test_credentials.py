import re

import pytest

from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.credential_secrets import check_secrets
from core.settings.environment import Settings

TABLE = '[credentials.api]\nenv = "API_TOKEN"\nhosts = ["api.example.com"]\n'


def test_a_host_with_no_port_is_its_https_port():
    table = Channels.parse(TABLE.replace('"api.example.com"', '" API.example.com. ", "[::1]:8443"')).named.credentials[
        "api"
    ]
    assert (table.addresses, table.writes) == ([("api.example.com", 443), ("::1", 8443)], "ask")
    assert [table.address_for("api.example.com", 8443), table.address_for("localhost", 8443)] == [None, ("::1", 8443)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[credentials.api]\nenv = "A"', "line 1: [credentials.api] needs the hosts that may get it"),
        (
            TABLE.replace("api.example.com", "https://api.example.com"),
            "line 3: [credentials.api] hosts should be a list",
        ),
        (TABLE.replace("api.example.com", "*.example.com"), "no scheme, path or wildcard"),
        (TABLE.replace('"api.example.com"', ""), "hosts should be a list"),
        (TABLE.replace("API_TOKEN", "ghp-123 x"), "env should be the name of the variable that holds the secret"),
        (TABLE + 'writes = "never"', "writes should be 'ask', 'allow' or 'deny'"),
        (TABLE + "app_id = 7", "line 1: [credentials.api] needs both app_id and app_key_env"),
        (TABLE + 'write = "ask"', "Did you mean writes?"),
        (TABLE.replace("credentials", "credential"), "Did you mean [credentials.NAME]?"),
        ('credentials = ["api"]', "credentials belongs under a [defaults] line."),
        (f'[defaults]\ncredentials = ["apl"]\n{TABLE}', "no [credentials.apl]. The credentials are: api."),
        (f'[defaults]\ncredentials = ["api", "b"]\n{TABLE}{TABLE.replace(".api", ".b")}', "two credentials with env"),
        ('[defaults]\nrepos = ["git@github.com:acme/shop.git"]', "repos should be a list of addresses"),
        ('[defaults]\nrepos = ["https://me:secret@github.com/acme/shop"]', "with no password"),
        ('[defaults]\nrepos = ["https://a.example/x/shop", "https://a.example/y/shop.git"]', "two that are named shop"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        Channels.parse(text)


@pytest.mark.parametrize(
    ("more", "variables", "message"),
    [
        ("", {}, "needs its secret in API_TOKEN, which is not set"),
        ("", {"API_TOKEN": "one\ntwo-three"}, "holds a line break"),
        ("", {"API_TOKEN": "abc"}, "too short"),
        (
            'app_id = 7\napp_key_env = "KEY"',
            {"KEY": "app.pem"},
            "KEY should hold the whole text of the App's .pem file",
        ),
    ],
)
def test_a_secret_that_cannot_work_is_named(more, variables, message):
    with pytest.raises(SettingsError, match=message):
        check_secrets(Channels.parse(TABLE + more), ("api",), variables)


def test_a_credentials_value_is_masked_and_cannot_be_passed_in():
    settings = Settings.parse({"API_TOKEN": "plain-w0rds-here"})
    settings.adopt(Channels.parse(TABLE))
    assert settings.masker.hide("it is plain-w0rds-here") == "it is [secret]"
    with pytest.raises(SettingsError, match="holds a credential and never enters a sandbox"):
        settings.adopt(Channels.parse(f'[defaults]\nenv = ["API_TOKEN"]\n{TABLE}'))
