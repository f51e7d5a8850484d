import os
import ssl
from pathlib import Path
from unittest import mock

import aiohttp
import httpx2
import pytest

from core.errors import SettingsError
from core.settings.connection_failures import explain_failure
from core.settings.proxies import (
    check_network_variables,
    export_network_variables,
    proxy_for,
    proxy_for_model,
    proxy_passwords,
)
from tests.fakes.mirror import Site
from tests.fakes.proxy import CompanyProxy
from tests.support import free_port

PROXY = "http://proxy.test:3128"


@pytest.fixture(autouse=True)
def environment(variables):
    with mock.patch.dict(os.environ):
        os.environ.pop("SSL_CERT_FILE", None)
        yield os.environ


@pytest.mark.parametrize(
    ("given", "url", "expected"),
    [
        ({}, "https://a.test", None),
        ({"HTTPS_PROXY": PROXY}, "wss://a.test", PROXY),
        ({"HTTPS_PROXY": PROXY}, "http://a.test", None),
        ({"HTTP_PROXY": PROXY}, "ws://a.test", PROXY),
        ({"all_proxy": PROXY}, "https://a.test", PROXY),
        ({"ALL_PROXY": "socks5://proxy.test"}, "https://a.test", None),
        ({"https_proxy": "proxy.test:3128", "HTTPS_PROXY": "other.test:1"}, "https://a.test", PROXY),
        ({"HTTPS_PROXY": r"CORP\ada:p@ss@proxy.test:1"}, "https://a.test", "http://CORP%5Cada:p%40ss@proxy.test:1"),
    ],
)
def test_the_scheme_chooses_the_variable(environment, given, url, expected):
    environment.update(given)
    check_network_variables()
    assert proxy_for(url) == expected


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("corp.test", ["corp.test", "a.b.CORP.test."], ["notcorp.test", "corp.test.example"]),
        ("x, .corp.test;*.lab.test <local>", ["corp.test", "a.corp.test", "a.lab.test"], ["a.test"]),
        ("corp.test:8443,[::1]:8443", ["corp.test:8443", "[::1]:8443"], ["corp.test", "[::1]"]),
        ("10.0.0.0/8,::1,192.168.1.5", ["10.2.3.4", "[::1]", "192.168.1.5"], ["11.0.0.1", "192.168.1.50", "a.test"]),
        ("https://corp.test,http://lab.test", ["corp.test"], ["lab.test", "https", "http"]),
        ("*", ["a.test", "10.0.0.1"], []),
    ],
)
def test_no_proxy_names_domains_ports_and_ranges(environment, no_proxy, exempt, proxied):
    environment.update(HTTPS_PROXY=PROXY, no_proxy=no_proxy)
    assert [host for host in exempt + proxied if proxy_for(f"https://{host}/")] == proxied


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "all_proxy"])
def test_a_socks_proxy_is_for_the_model_alone_and_its_password_is_a_secret(environment, name):
    socks = "socks5h://bot:hunter22@proxy.test:1080"
    environment.update({name: socks, "NO_PROXY": "[::1],10.0.0.0/8"})
    check_network_variables()
    assert proxy_passwords() == {"hunter22"}
    assert proxy_for("https://a.test") is None
    assert proxy_for_model("https://a.test") == socks
    assert proxy_for_model("https://10.0.0.5") is None


def test_the_env_file_reaches_the_libraries_and_the_environment_wins(environment, tmp_path):
    environment["HTTP_PROXY"] = PROXY
    Path(".env").write_text("https_proxy=bot:p@ss@b.test:1\nhttp_proxy=c.test:1\nNO_PROXY=a; b\nSSL_CERT_FILE=~/ca.pem")
    export_network_variables()
    assert environment["https_proxy"] == environment["HTTPS_PROXY"] == "http://bot:p%40ss@b.test:1"
    assert (environment["http_proxy"], environment["no_proxy"]) == (PROXY, "a,b")
    assert environment["SSL_CERT_FILE"] == str(tmp_path / "ca.pem")
    assert proxy_passwords() == {"p@ss", "p%40ss"}


@pytest.mark.parametrize(
    "value", ["http://", "a b:1", "proxy.test:port", "socks4://a.test", "bot:12#hunter2@a.test", "http://a.test/x.pac"]
)
def test_a_bad_proxy_is_refused_without_being_quoted(environment, value):
    environment["HTTPS_PROXY"] = value
    with pytest.raises(SettingsError, match="HTTPS_PROXY should be an HTTP proxy's address") as refusal:
        check_network_variables()
    assert "hunter2" not in str(refusal.value)


def test_a_bad_certificate_file_is_refused(environment, tmp_path):
    environment["SSL_CERT_FILE"] = "ca.cer"
    with pytest.raises(SettingsError, match=r"names ca\.cer, which can't be read: No such file"):
        check_network_variables()
    Path("ca.cer").write_bytes(ssl.PEM_cert_to_DER_cert(CompanyProxy(tmp_path).ca_file.read_text()))
    with pytest.raises(SettingsError, match="not a file of PEM certificates"):
        check_network_variables()


async def get_with_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.get(url, proxy=proxy_for(url)) as response:
        return await response.text()


async def get_with_httpx(url):
    async with httpx2.AsyncClient() as client:
        return (await client.get(url)).text


@pytest.mark.parametrize("get", [get_with_aiohttp, get_with_httpx])
async def test_each_failure_on_the_way_is_named(get, environment, stack, tmp_path, monkeypatch):
    async def failure_of(url):
        with pytest.raises((aiohttp.ClientError, httpx2.HTTPError)) as failure:
            await get(url)
        return explain_failure(failure.value, url)

    proxy = await stack.enter_async_context(CompanyProxy(tmp_path, password="p@ss word"))
    (tmp_path / "page").write_text("hello")
    url = proxy.publish("outside.test", await stack.enter_async_context(Site(tmp_path))) + "/page"

    environment["HTTPS_PROXY"] = f"http://127.0.0.1:{free_port()}"
    assert "can't be reached. Check HTTPS_PROXY" in await failure_of(url)
    environment["HTTPS_PROXY"] = f"http://bot:wrong@127.0.0.1:{proxy.port}"
    assert f"the proxy 127.0.0.1:{proxy.port} wants a valid user and password" in await failure_of(url)
    environment["HTTPS_PROXY"] = proxy.url
    assert "refused other.test (HTTP 403)" in await failure_of("https://other.test")
    assert "set SSL_CERT_FILE" in await failure_of(url)
    proxy.apply(monkeypatch)
    assert await get(url) == "hello"
