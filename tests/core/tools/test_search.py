import asyncio
import json

import pytest
from aiohttp import web
from ddgs import DDGS
from ddgs.exceptions import DDGSException
from typer.testing import CliRunner

from bots.cli.main import app
from core.errors import SettingsError
from core.settings.environment import Settings
from sandboxes.network import mirrors
from tests.fakes.model import Held, Says, call, done
from tests.fakes.server import LoopbackServer


class Web(LoopbackServer):
    """This server stands in for SearXNG, Serper and a JSON API."""

    host = "127.0.0.2"  # A sandbox reaches this address through its proxy.

    def __init__(self):
        self.queries, self.replies = [], []

    def routes(self):
        return [web.get("/search", self._searxng), web.post("/search", self._serper), web.get("/rates", self._rates)]

    async def _searxng(self, request):
        assert request.query["format"] == "json"
        self.queries.append(request.query["q"])
        if self.replies and isinstance(held := self.replies[0], Held):
            held.asked.set()
            await held.release.wait()
        hit = {"title": "Rates\nAPI", "url": f"{self.origin}/rates", "content": "Needs no key."}
        return self.replies.pop(0) if self.replies else web.json_response({"results": [hit, 7, {}]})

    async def _serper(self, request):
        if request.headers["X-API-KEY"] != "search-key-1":
            return web.Response(status=403)
        return web.json_response({"organic": [{"title": (await request.json())["q"], "link": "L", "snippet": "S"}]})

    async def _rates(self, request):
        return web.json_response({"rates": {"EUR": 0.9}})


@pytest.fixture
async def site(stack, variables):
    site = await stack.enter_async_context(Web())
    variables |= {"SHELLHAND_SEARCH": "searxng", "SHELLHAND_SEARCH_URL": site.origin}
    return site


def search(query):
    return call("search", {"query": query})


@pytest.mark.slow
async def test_it_searches_calls_an_api_from_javascript_and_corrects_its_error(
    converse, model, site, variables, monkeypatch
):
    variables["SHELLHAND_MODEL_API"] = "text"
    monkeypatch.setattr(mirrors, "endpoints", lambda _: {(site.host, site.port)})
    fetch = f'const data = await (await fetch("{site.origin}/rates")).json();\nconsole.log(data.%s.EUR * 100);'
    model.script(
        Says(text="Action: googleSearch\nInput: rates api"),
        Says(text=f"Action: runCode\nInput: {fetch % 'rate'}"),
        Says(text=f"Action: runCode\nInput: {fetch % 'rates'}"),
        Says(text="Final answer: 90 euros"),
    )
    assert (await (await converse())("100 dollars in euros?")).text == "90 euros"

    found, broken, mended = model.requests[-1].said[1:]
    assert found.endswith(f"1. Rates API\n   {site.origin}/rates\n   Needs no key.\n[1 result]")
    assert ("TypeError" in broken, "node:internal" in broken) == (True, False)
    assert broken.endswith("[exit 1; the error is at line 2, `console.log(data.rate.EUR * 100);`]")
    assert mended.endswith("90\n[exit 0]")


async def test_a_search_reaches_a_model_that_calls_tools(converse, fake_sandbox, model, site, api):
    model.script(search("rates api"), done("over"))
    assert (await (await converse())("look")).text == "over"
    assert model.requests[-1].results == [f"1. Rates API\n   {site.origin}/rates\n   Needs no key.\n[1 result]"]


async def test_a_failing_or_empty_search_is_an_observation(converse, fake_sandbox, model, site):
    site.replies = [web.json_response({"results": []}), web.Response(status=403), web.Response(text="<html>")]
    model.script(search("one"), search("two"), search("test-model-key & more"), done("over"))
    assert (await (await converse())("look")).text == "over"
    empty, refused, garbled = model.requests[-1].results
    assert ("no results" in empty, "search.formats" in refused, "not the JSON" in garbled) == (True, True, True)
    assert site.queries == ["one", "two", "[secret] & more"]


@pytest.mark.parametrize(
    ("key", "result"), [("search-key-1", "1. cats\n   L\n   S"), ("wrong", "SHELLHAND_SEARCH_KEY")]
)
async def test_google_results_through_serper(converse, fake_sandbox, model, site, variables, key, result):
    variables |= {"SHELLHAND_SEARCH": "Serper", "SHELLHAND_SEARCH_KEY": key}
    model.script(search("cats"), done("over"))
    await (await converse())("look")
    assert result in model.requests[-1].results[0]


async def test_the_default_needs_no_key(converse, fake_sandbox, model, monkeypatch):
    def text(_, query, max_results):
        if query != "cats":
            raise DDGSException(query)
        return [{"title": "T", "href": "L", "body": "B"}]

    monkeypatch.setattr(type(DDGS()), "text", text)
    model.script(search("cats"), search("No results found."), search("blocked"), done("over"))
    await (await converse())("look")
    found, empty, failed = model.requests[-1].results
    assert (found, "no results" in empty, "failed: blocked" in failed) == ("1. T\n   L\n   B\n[1 result]", True, True)


async def test_stop_does_not_search_again_and_the_search_is_audited(serve, fake_sandbox, slack, model, site, variables):
    await serve()
    site.replies = [held := Held()]
    model.script(search("slow"))
    question = await slack.ask("look")
    await held.asked.wait()
    await slack.say("!stop", thread=question)
    assert (await slack.outcome(question), site.queries) == ("black_square_for_stop", ["slow"])
    log = await asyncio.to_thread(CliRunner().invoke, app, ["log", "--json"], env=variables)
    assert json.loads(log.stdout)["command"] == "slow"


@pytest.mark.parametrize(("service", "missing"), [("searxng", "SEARCH_URL"), ("serper", "SEARCH_KEY")])
def test_a_service_that_lacks_its_setting_is_named(service, missing):
    with pytest.raises(SettingsError, match=missing):
        Settings.parse({"SHELLHAND_SEARCH": service})
