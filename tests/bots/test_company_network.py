"""The bot's own requests on a network whose only way out is the company's proxy."""

from pathlib import Path

import pytest
from ddgs import DDGS
from ddgs.http_client import HttpClient

from bots.downloads import download
from core.errors import ChatUnavailableError, SearchError
from core.settings.environment import Settings
from core.tools.search.services import WebSearch
from tests.fakes.mirror import Site
from tests.fakes.model import call, done
from tests.fakes.proxy import CompanyProxy
from tests.program import SHELLHAND

PASSWORD = "p@ss-of-the-proxy"


@pytest.fixture
async def company(tmp_path, stack):
    (tmp_path / "search").write_text('{"results": [{"title": "Found", "url": "L"}]}')
    company = await stack.enter_async_context(CompanyProxy(tmp_path, PASSWORD))
    company.publish("outside.test", await stack.enter_async_context(Site(tmp_path)))
    return company


async def test_an_attachment_comes_through_the_proxy_and_a_refusal_is_named(company, monkeypatch):
    async def fetch(host):
        async with download(f"https://{host}/search", [host], "https://api.test/", {}) as response:
            return await response.text()

    company.apply(monkeypatch)
    assert "Found" in await fetch("outside.test")
    with pytest.raises(ChatUnavailableError, match=r"the proxy \S+ refused other\.test") as refusal:
        await fetch("other.test")
    assert "ss-of-the" not in str(refusal.value)


@pytest.mark.parametrize("service", ["searxng", "ddgs"])
async def test_search_goes_through_the_proxy_and_an_unknown_ca_is_named(company, monkeypatch, service):
    def ask_one_engine(*_, **__):
        return [{"title": HttpClient().get("https://outside.test/search").text, "href": "L"}]

    monkeypatch.setattr(type(DDGS()), "text", ask_one_engine)
    search = WebSearch(Settings.parse({"SHELLHAND_SEARCH": service, "SHELLHAND_SEARCH_URL": "https://outside.test"}))
    monkeypatch.setenv("HTTPS_PROXY", company.url)
    with pytest.raises(SearchError, match="set SSL_CERT_FILE"):
        await search("cats")
    company.apply(monkeypatch)
    assert "Found" in (await search("cats"))[0].title


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_the_env_file_serves_the_model_search_and_the_sandbox(shellhand, company, model, variables, monkeypatch):
    monkeypatch.delenv("SSL_CERT_DIR")
    variables |= {"OPENAI_BASE_URL": company.publish("model.test", model) + "/v1"}
    variables |= {"SHELLHAND_SEARCH_URL": "https://outside.test"}
    Path(".env").write_text(f"https_proxy=bot:{PASSWORD}@127.0.0.1:{company.port}\nSSL_CERT_FILE=company-ca.pem\n")
    curl = call("run", {"command": "curl -sS https://outside.test/search"})
    model.script(call("search", {"query": "cats"}), curl, done("over"))

    program = await shellhand("ask", "--yolo", "look", installed=SHELLHAND)
    assert program.status == 0
    assert ["Found" in result for result in model.requests[-1].results] == [True, True]
