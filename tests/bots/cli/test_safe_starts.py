"""Commands and deployments that would lose data, or serve a team badly, refuse."""

import shlex
from pathlib import Path

import pytest
import yaml

from core.settings.env_file import read_env_file
from tests.fakes.slack import APP_TOKEN, BOT_TOKEN
from tests.support import ROOT, free_port

pytestmark = pytest.mark.usefixtures("image")


async def test_with_no_terminal_nothing_is_removed_without_yes(shellhand, model):
    await shellhand("ask", "!run touch kept")
    refused = await shellhand("sandboxes", "remove", "--all")
    assert (refused.status, "--yes" in refused.stderr) == (2, True)
    assert (await shellhand("ask", "!run ls")).stdout == "kept\n"


@pytest.mark.parametrize("line", (ROOT / "Procfile").read_text().splitlines())
async def test_the_procfiles_processes_refuse_the_default_database(shellhand, slack, model, line, tmp_path):
    program = await shellhand(*shlex.split(line.partition(": ")[2])[1:])
    assert (program.status, "DATABASE_URL is not set" in program.stderr) == (2, True)
    assert not list(tmp_path.glob("home/*.db"))


async def test_the_procfiles_release_takes_a_named_file(shellhand, variables, tmp_path):
    variables["DATABASE_URL"] = f"sqlite:///{tmp_path}/lasting.db"
    assert (await shellhand("database", "upgrade", "--ephemeral-disk")).status == 0


def test_the_image_keeps_its_state_and_compose_gives_it_the_settings_file():
    assert "\nVOLUME /var/lib/shellhand\n" in (ROOT / "deploy/bot.Dockerfile").read_text()
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    for service in (services["serve"], services["worker"]):
        assert f"..:{service['working_dir']}:ro" in service["volumes"]


async def test_serve_refuses_to_start_with_no_model(shellhand, slack):
    program = await shellhand("serve")
    assert program.status == 2
    assert all(words in program.stderr for words in ("OPENAI_API_KEY", "SHELLHAND_MODEL=local"))


@pytest.mark.slow
async def test_the_small_model_serves_only_when_it_is_named(shellhand, launch, slack, variables, postgres):
    assert "No model is set" in (await shellhand("worker")).stderr
    variables["SHELLHAND_MODEL"] = "local"
    assert "Using a small local model" in (await (await launch("worker")).ready()).stderr


@pytest.mark.parametrize(
    ("typed", "saved"),
    [
        ("a-key-123", {"OPENAI_API_KEY": "a-key-123"}),
        ("Local", {"SHELLHAND_MODEL": "local"}),
        ("http://localhost:1/v1\nqwen3\n", {"OPENAI_BASE_URL": "http://localhost:1/v1", "SHELLHAND_MODEL": "qwen3"}),
        ("", {}),
    ],
)
async def test_setup_asks_for_a_model(shellhand, slack, typed, saved):
    program = await shellhand("setup", "slack", stdin=f"{BOT_TOKEN}\n{APP_TOKEN}\n{typed}".encode())
    tokens = {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}
    assert (program.status, read_env_file(Path(".env"))) == (0, tokens | saved)
    assert ("No model was given" in program.stderr) == (not saved)


async def test_a_database_server_that_is_late_is_no_wrong_setting(shellhand, slack, model, variables):
    variables["DATABASE_URL"] = f"postgresql://shellhand@127.0.0.1:{free_port()}/shellhand"
    ran = await shellhand("serve")
    assert (ran.status, "can't be opened" in ran.stderr) == (1, True)
