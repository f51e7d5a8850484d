"""A sandbox's traffic on a network whose only way out is the company's proxy."""

import asyncio
import base64

import pytest
import trustme

from sandboxes.network import mirrors, resolver, upstream
from sandboxes.network.certificates import trusted_certificates
from tests.fakes.mirror import Site
from tests.fakes.proxy import CompanyProxy
from tests.sandboxes.proxy_rig import ESTABLISHED, HOST, Rig
from tests.support import free_port

PASSWORD = "p@ss-of-the-proxy"
CREDENTIALS = base64.b64encode(f"bot:{PASSWORD}".encode()).decode()
PUBLIC_ADDRESS = "93.184.216.34"


@pytest.fixture
async def company(tmp_path, stack):
    (tmp_path / "page").write_text("hello\n")
    company = await stack.enter_async_context(CompanyProxy(tmp_path, PASSWORD))
    company.publish("outside.test", await stack.enter_async_context(Site(tmp_path)))
    return company


@pytest.fixture
async def rig(stack, monkeypatch):
    """The rig's own server stands for the company's proxy, so that a test sees what is sent to it."""
    rig = Rig(stack)
    await rig.start(monkeypatch)
    monkeypatch.setattr("sandboxes.network.addresses.is_this_machine", lambda _: False)
    monkeypatch.setenv("HTTPS_PROXY", f"http://bot:{PASSWORD}@{rig.target}")
    return rig


async def exchange(rig, request, answer):
    """Returns the head that the company's proxy gets, and all that the sandbox gets."""
    reader, _ = await rig.send(f"{request}\r\n\r\n")
    upstream_reader, upstream_writer = await asyncio.wait_for(rig.accepted.get(), 20)
    head = await upstream_reader.readuntil(b"\r\n\r\n")
    upstream_writer.write(answer.encode())
    upstream_writer.close()
    return head.decode(), (await reader.read()).decode()


@pytest.mark.parametrize("answers", [[], [[PUBLIC_ADDRESS]]], ids=["unknown here", "public"])
async def test_a_tunnel_is_asked_for_by_name_with_the_password(rig, answers):
    rig.answers = answers
    head, answer = await exchange(rig, "CONNECT outside.test:443 HTTP/1.1", "HTTP/1.0 200 OK\r\nVia: x\r\n\r\nfirst")
    assert head.split("\r\n")[:-2] == [
        "CONNECT outside.test:443 HTTP/1.1",
        "Host: outside.test:443",
        f"Proxy-Authorization: Basic {CREDENTIALS}",
    ]
    assert (answer, rig.dialled) == (f"{ESTABLISHED.decode()}first", [HOST])


async def test_dns_that_never_answers_is_not_waited_for(rig, monkeypatch):
    monkeypatch.setattr(resolver, "_PATIENCE_SECONDS", 0.2)
    for _ in range(2):
        _, answer = await exchange(rig, "CONNECT slow.test:443 HTTP/1.1", "HTTP/1.1 200 OK\r\n\r\n")
        assert answer == ESTABLISHED.decode()
    assert rig.looked_up.count("slow.test") == 1


@pytest.mark.parametrize("form", ["CONNECT {}:443", "GET http://{}/"])
@pytest.mark.parametrize(
    "host", ["10.0.0.5", "known.test", "wiki", "db.internal.", "a.localhost", "10.0.0.5.", "010.0.0.5", "a%2f.test"]
)
async def test_the_companys_proxy_is_no_way_to_a_private_host(rig, form, host):
    if host == "known.test":
        rig.answers = [["10.0.0.5"]]
    assert "is a private address" in await rig.status_line(form.format(host))
    assert rig.dialled == []


async def test_the_list_holds_and_may_name_a_private_host(rig):
    rig.allow(["db.internal"])
    assert await rig.tunnel_status("outside.test:443") == 403
    assert rig.dialled == []
    head, _ = await exchange(rig, "CONNECT db.internal:443 HTTP/1.1", "HTTP/1.1 200 OK\r\n\r\n")
    assert head.startswith("CONNECT db.internal:443 ")


async def test_no_proxy_and_plain_http_to_a_private_host_go_direct(rig, monkeypatch):
    rig.allow(["inside.test"])
    rig.answers = [[HOST], [HOST]]
    head, _ = await exchange(rig, f"GET http://inside.test:{rig.port}/a HTTP/1.1", "")
    assert head == f"GET /a HTTP/1.1\r\nHost: inside.test:{rig.port}\r\nConnection: close\r\n\r\n"
    monkeypatch.setenv("NO_PROXY", "inside.test")
    assert await rig.tunnel_status(f"inside.test:{rig.port}") == 200


@pytest.mark.parametrize(
    ("headers", "body"),
    [("Content-Length: 2", "hi"), ("Content-Length: 99\r\nTransfer-Encoding: chunked", "2\r\nhi\r\n0\r\n\r\n")],
)
async def test_only_the_request_that_was_checked_is_passed_on(rig, headers, body):
    second = "GET http://db.internal/ HTTP/1.1\r\n\r\n"
    _, writer = await rig.send(f"PUT http://outside.test/a?b HTTP/1.1\r\n{headers}\r\n\r\n{body}{second}")
    writer.write_eof()
    upstream_reader, _ = await rig.accepted.get()
    assert (await upstream_reader.read()).decode() == (
        f"PUT http://outside.test:80/a?b HTTP/1.1\r\nHost: outside.test\r\n{headers.splitlines()[-1]}\r\n"
        f"Connection: close\r\nProxy-Authorization: Basic {CREDENTIALS}\r\n\r\n{body}"
    )


@pytest.mark.parametrize(
    ("request_line", "status", "expected"),
    [
        ("CONNECT outside.test:443", "403 Forbidden", "403 shellhand's proxy: the proxy {} refused outside.test"),
        ("CONNECT outside.test:443", "407 Who", "502 shellhand's proxy: the proxy {} wants a valid user and password"),
        ("GET http://outside.test/", "407 Who", "502 shellhand's proxy: the proxy {} wants a valid user and password"),
        (
            "GET http://outside.test/",
            "100 Continue\r\n\r\nHTTP/1.1 503 No\r\nX-Squid-Error: ERR_DNS_FAIL 0",
            "502 shellhand's proxy: the proxy {} could not reach outside.test",
        ),
        ("CONNECT outside.test:443", "nonsense", "502 shellhand's proxy: the proxy {} can't be reached"),
    ],
)
async def test_a_refusal_is_named_and_its_page_is_kept_out(rig, request_line, status, expected):
    """Squid's error pages can quote the request, with the password."""
    _, answer = await exchange(rig, f"{request_line} HTTP/1.1", f"HTTP/1.1 {status}\r\n\r\n{CREDENTIALS}")
    assert expected.format(rig.target) in answer
    assert rig.reports[0].startswith(f"blocked: the proxy {rig.target}")
    assert (CREDENTIALS in answer, "ss-of-the" in answer + rig.reports[0]) == (False, False)


async def test_a_hosts_own_error_is_passed_on(rig):
    response = "HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\nno"
    assert (await exchange(rig, "GET http://outside.test/ HTTP/1.1", response))[1] == response


async def test_a_request_that_would_echo_the_password_is_refused(rig):
    assert (await rig.status_line("TRACE http://outside.test/")).startswith("405")
    assert rig.dialled == []


async def test_a_proxy_that_is_silent_or_down_is_named(rig, monkeypatch):
    monkeypatch.setattr(upstream, "_TUNNEL_SECONDS", 0.01)
    assert "can't be reached. Check HTTPS_PROXY" in await rig.status_line("CONNECT outside.test:443")
    monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{free_port()}")
    assert "can't be reached. Check HTTPS_PROXY" in await rig.status_line("CONNECT outside.test:443")


PROGRAMS = """
set -e
curl -sSf https://outside.test/page
curl -sSf http://outside.test/page
python3 -c 'import urllib.request as r; print(r.urlopen("https://outside.test/page").read().decode(), end="")'
node -e 'fetch("https://outside.test/page").then(r => r.text()).then(t => process.stdout.write(t))'
/usr/lib/apt/apt-helper -qq download-file https://outside.test/page /tmp/by-apt >/dev/null && cat /tmp/by-apt
git ls-remote https://outside.test/repository | cut -f2
python3 -m pip download -q --no-deps --index-url https://outside.test/simple nothing 2>&1 | grep -ci 'ssl\\|certif' || :
"""


@pytest.mark.slow
async def test_programs_trust_the_companys_ca_and_never_see_its_password(
    open_sandbox, made_sandbox, company, monkeypatch, tmp_path
):
    (tmp_path / "repository/info").mkdir(parents=True)
    (tmp_path / "repository/info/refs").write_text(f"{'1' * 40}\trefs/heads/main\n")
    earlier = open_sandbox(made_sandbox)  # The sandbox is running from before the proxy was set.
    await earlier.output("true")
    await earlier.sandbox.close()

    company.apply(monkeypatch)
    monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")  # The cluster's API is there.
    hands = open_sandbox(made_sandbox)
    assert await hands.output(PROGRAMS) == "hello\n" * 5 + "refs/heads/main\n0\n"
    assert int(await hands.output('grep -c BEGIN "$SSL_CERT_FILE"')) > 1  # Hosts in NO_PROXY need the usual ones.
    assert not (await hands.run("grep -rsa 'ss-of-th[e]' /run/shellhand/ /etc/apt /proc/[0-9]*/environ")).output
    assert "refused other.test (HTTP 403)" in (await hands.run("curl https://other.test")).status


def test_a_ca_that_was_pasted_from_a_page_reaches_the_sandbox_without_its_key(tmp_path, monkeypatch):
    ca = trustme.CA()
    pasted = ca.private_key_pem.bytes() + ca.cert_pem.bytes()
    (tmp_path / "ca.pem").write_bytes(pasted.replace(b"\n", b" \r\n"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert trusted_certificates() == ca.cert_pem.bytes()


@pytest.mark.parametrize(("address", "is_proxied"), [(PUBLIC_ADDRESS, True), ("10.0.0.5", False)])
async def test_the_image_is_fetched_through_the_proxy_unless_its_mirror_is_private(rig, address, is_proxied):
    rig.answers = [[address]]
    variables = mirrors.apt_proxy_variables([mirrors.Source("http://mirror.test/debian", "stable")])
    assert variables.get("http_proxy", "").endswith(rig.target) == is_proxied


async def test_a_listed_localhost_is_the_bots_own_and_never_that_of_the_companys_proxy(rig, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://{HOST}:{free_port()}")
    rig.allow([f"localhost:{rig.port}"])
    rig.answers = [[HOST]]
    assert await rig.tunnel_status(f"localhost:{rig.port}") == 200
