from pathlib import Path

import pytest

from core.settings.channels import Channels
from core.settings.env_file import read_env_file
from tests.fakes.github import APP_ID, TOKEN

SETTINGS, ENV = Path("shellhand.toml"), Path(".env")


@pytest.fixture
def setup(shellhand, github, variables):
    del variables["GITHUB_TOKEN"]
    return lambda *answers: shellhand("setup", "github", stdin="".join(f"{line}\n" for line in answers).encode())


async def test_a_token_is_checked_and_saved_beside_what_was_there(setup, github):
    SETTINGS.write_text("[defaults]\nmax_steps = 9  # Ours are short.\n")
    guide = await setup(TOKEN, "acme/shop")
    assert (guide.status, "acts as acme-bot" in guide.stderr, TOKEN in guide.stderr) == (0, True, False)
    channels = Channels.load(SETTINGS)
    assert (channels.defaults.credentials, channels.defaults.repos) == (("github",), (github.url,))
    assert channels.named.credentials["github"].hosts == ("github.com", "api.github.com")
    assert "# Ours are short." in SETTINGS.read_text()
    assert (read_env_file(ENV), ENV.stat().st_mode & 0o777) == ({"GITHUB_TOKEN": TOKEN}, 0o600)


async def test_an_app_replaces_a_token_and_reaches_no_more_channels(setup, github, shellhand, image):
    table = '[credentials.github]\nenv = "GITHUB_TOKEN"\nhosts = ["github.com"]\nwrites = "deny"\n'
    SETTINGS.write_text(f'{table}[channels."slack:C1"]\ncredentials = ["github"]\n')
    Path("app.pem").write_text(github.new_app_key(), newline="\r\n")
    assert "That is the App Acme Hand." in (await setup(APP_ID, "app.pem", "acme/shop")).stderr
    channels = Channels.load(SETTINGS)
    assert (channels.defaults.credentials, channels.named.credentials["github"].writes) == ((), "deny")
    assert (channels.defaults.repos, channels["slack:C1"].repos) == ((), (github.url,))
    finding = '✓ Credential (github): used in slack:C1, with writes = "deny"; it is the GitHub App Acme Hand'
    assert finding in (await shellhand("doctor")).stdout


async def test_an_enterprise_servers_token_never_goes_to_github_com(setup, github, shellhand):
    await setup(TOKEN, "")
    await shellhand("setup", "github", "--host", "git.example.com", stdin=f"{TOKEN}\n".encode())
    tables = Channels.load(SETTINGS).named.credentials
    assert {label: (table.env, table.hosts[0], len(table.hosts)) for label, table in tables.items()} == {
        "github": ("GITHUB_TOKEN", "github.com", 2),
        "github-enterprise": ("GITHUB_ENTERPRISE_TOKEN", "git.example.com", 1),
    }


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (["ghp_wrong123456"], "GitHub refused (HTTP 401): Bad credentials."),
        (["two words"], "neither a token nor an App's id"),
        ([TOKEN, "acme/other"], "It has no access to acme/other."),
        ([TOKEN, "shop"], "as OWNER/NAME"),
        ([APP_ID, "missing.pem"], "missing.pem"),
    ],
)
async def test_nothing_is_saved_that_does_not_work(setup, answers, message):
    guide = await setup(*answers)
    assert (guide.status, message in guide.stderr) == (2, True), guide.stderr
    assert (SETTINGS.exists(), ENV.exists()) == (False, False)
