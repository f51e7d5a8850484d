"""Getting Slack connected: `setup`, `doctor`, and what `serve` says when something is wrong."""

import json

import pytest

from core.settings.channels import Channels
from core.settings.env_file import read_env_file
from tests.fakes.model import done, error
from tests.fakes.slack import APP_TOKEN, BOT_TOKEN

pytestmark = pytest.mark.usefixtures("image")


async def test_setup_prints_the_manifest_and_saves_checked_tokens(shellhand, slack, tmp_path):
    (tmp_path / ".env").write_text("\ufeffOPENAI_API_KEY=kept\r\nSLACK_BOT_TOKEN=old")
    program = await shellhand("setup", "slack", stdin=f"{BOT_TOKEN}\n {APP_TOKEN} \n".encode())
    assert "chat:write" in json.loads(program.stdout)["oauth_config"]["scopes"]["bot"]
    saved = {"OPENAI_API_KEY": "kept", "SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}
    assert (program.status, read_env_file(tmp_path / ".env")) == (0, saved)
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("typed", "status"), [(b"", 0), (b"xoxb-wrong\n", 2)])
async def test_setup_saves_nothing_without_a_good_token(shellhand, slack, tmp_path, typed, status):
    assert (await shellhand("setup", "slack", stdin=typed)).status == status
    assert not (tmp_path / ".env").exists()


async def test_doctor_passes_a_good_set_up(shellhand, slack, model):
    model.script(done("hello"))
    program = await shellhand("doctor")
    assert program.status == 0
    assert [line[0] for line in program.stdout.splitlines()] == [*"✓✓✓✓✓", "-"]


async def test_doctor_names_every_failure_and_its_fix(shellhand, slack, model, team_host, tmp_path):
    model.script(error(401))
    slack.scopes.remove("users:read")
    team_host.known_hosts.write_text("")
    (tmp_path / "shellhand.toml").write_text(f'[channels."slack:C1"]\n{team_host.toml()}')
    program = await shellhand("doctor")
    model_line, host_line, slack_line = (line for line in program.stdout.splitlines() if line.startswith("✗"))
    assert program.status == 1
    assert "OPENAI_API_KEY" in model_line
    assert "ssh-keyscan" in host_line
    assert "users:read" in slack_line


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, "Slack refused SLACK_BOT_TOKEN"),
        ({"SLACK_APP_TOKEN": "xapp-wrong"}, "Slack refused SLACK_APP_TOKEN"),
        ({"SLACK_APP_TOKEN": ""}, "SLACK_APP_TOKEN is not set"),
        ({"SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": "s"}, "PORT is not set"),
    ],
)
async def test_serve_ends_at_once_on_wrong_slack_settings(shellhand, slack, model, variables, changes, words):
    variables |= changes
    program = await shellhand("serve")
    assert (program.status, program.stderr.count("\n")) == (2, 1)
    assert words in program.stderr


async def test_a_second_serve_is_refused_but_ask_works_beside_the_first(launch, shellhand, slack, model):
    await (await launch("serve")).ready()
    assert "Another `shellhand serve`" in (await shellhand("serve")).stderr
    model.script(done("beside"))
    assert (await shellhand("ask", "hi")).stdout == "beside\n"


@pytest.mark.parametrize(
    ("before", "typed", "ask"),
    [
        (None, "y", "outside"),
        ("# Ours.\r\n[defaults] # All.\r\nmax_steps = 7\r\n", "y", "outside"),
        ('[channels."slack:C1"]\nmax_steps = 7', "YES", "outside"),
        ('[defaults]\nask = "write"', "y", "write"),
        (None, "", "risky"),
    ],
)
async def test_setup_offers_fewer_cards(shellhand, slack, tmp_path, before, typed, ask):
    (tmp_path / ".env").write_text("OPENAI_API_KEY=kept")
    if before:
        (tmp_path / "shellhand.toml").write_text(before)
    await shellhand("setup", "slack", stdin=f"{BOT_TOKEN}\n{APP_TOKEN}\n{typed}\n".encode())
    settings = Channels.load(None)["slack:C1"]
    assert (settings.ask, settings.max_steps == 7) == (ask, "7" in (before or ""))
