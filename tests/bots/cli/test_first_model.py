"""With no model set, one that is already running on the machine is offered before any download."""

import asyncio
import io
from pathlib import Path

import pytest
from aiohttp import web

from bots.setup_model import ask_for_model, offer_running_model
from core.errors import SettingsError
from core.settings.environment import Settings
from tests.fakes.server import LoopbackServer
from tests.support import free_port


class Ollama(LoopbackServer):
    def routes(self):
        async def models(_request):
            return web.json_response({"data": [{"id": name} for name in ("nomic-embed-text", "qwen3:8b", "gemma3")]})

        return [web.get("/v1/models", models)]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
async def ollama(stack, tune):
    server = await stack.enter_async_context(Ollama())
    tune(model_server_ports={"Ollama": int(server.origin.rpartition(":")[2]), "LM Studio": free_port()})
    return server


async def offered(monkeypatch, typed):
    monkeypatch.setattr("sys.stdin", Terminal(typed))
    monkeypatch.setattr("sys.stderr", Terminal())
    return await asyncio.to_thread(offer_running_model)


@pytest.mark.parametrize(("typed", "name"), [("\n", "qwen3:8b"), ("2\n", "gemma3")])
async def test_the_choice_is_saved(ollama, monkeypatch, typed, name):
    assert await offered(monkeypatch, typed)
    settings = Settings.load()
    assert (settings.openai_base_url, settings.shellhand_model) == (f"{ollama.origin}/v1/", name)


async def test_nothing_is_saved_without_a_choice(ollama, monkeypatch):
    assert [await offered(monkeypatch, typed) for typed in ("n\n", "")] == [False, False]
    with pytest.raises(SettingsError, match="no number from 1 to 2"):
        await offered(monkeypatch, "7\n")
    assert not Path(".env").exists()


async def test_with_no_terminal_ask_names_it_before_the_download(ollama, shellhand, variables, tmp_path):
    (tmp_path / "shellhand.toml").write_text('[defaults]\nsandbox = "ssh://nobody@127.0.0.1:1"')
    (tmp_path / "cache").touch()  # So no download can begin.
    variables["SHELLHAND_CACHE"] = str(tmp_path / "cache")
    offer, *_, failure = (await shellhand("ask", "hello")).stderr.partition("SHELLHAND_MODEL=qwen3:8b")
    assert ("1. qwen3:8b (Ollama)" in offer, "Check SHELLHAND_CACHE" in failure) == (True, True)


def test_a_pasted_key_of_anthropics_is_saved_as_that(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("sk-ant-api03-0123456789\n"))
    ask_for_model(Settings.load())
    assert Settings.load().uses_anthropic
