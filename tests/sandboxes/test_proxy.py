"""The proxy alone, on loopback: what it decides, and what it puts on the wire."""

import asyncio
from contextlib import closing

import pytest

from core.settings import network
from core.settings.channel_settings import ChannelSettings
from sandboxes.network import addresses, mirrors, proxy
from sandboxes.network.addresses import is_public, is_this_machine
from tests.sandboxes.proxy_rig import HOST, Rig
from tests.support import until

ADVICE = "Listing it under `network` in shellhand.toml allows it"


@pytest.fixture
async def rig(stack, monkeypatch):
    rig = Rig(stack)
    await rig.start(monkeypatch)
    return rig


@pytest.fixture
def public_server(monkeypatch):
    """Makes the server's address, and no other, count as public."""
    monkeypatch.setattr(addresses, "is_public", lambda address: address == HOST)
    monkeypatch.setattr(addresses, "is_this_machine", lambda _: False)


def test_which_addresses_are_public():
    private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 "
    private += "224.0.0.1 :: ::1 fe80::1 fd00:ec2::254 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::7f00:1"
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:4700::1111", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]))
    assert is_this_machine("127.0.0.1")


@pytest.mark.parametrize(
    ("rule", "host", "port", "is_allowed"),
    [
        ("Example.test", "example.test.", 8080, True),
        ("example.test:443", "example.test", 80, False),
        ("example.test", "notexample.test", 443, False),
        ("*.example.test", "a.b.example.test", 443, True),
        ("*.example.test", "notexample.test", 443, False),
        ("*.example.test", "example.test.other.test", 443, False),
        ("[fd00::1]:80", "fd00:0::1", 80, True),
        ("[fd00::1]:80", "fd00::2", 80, False),
    ],
)
def test_what_a_listed_host_covers(rule, host, port, is_allowed):
    rules = ChannelSettings(network=[rule]).network
    assert (network.lists_host(rules, host, port) or network.allows_public_host(rules, host, port)) == is_allowed


@pytest.mark.parametrize("form", ["CONNECT {}", "GET http://{}/"])
@pytest.mark.parametrize("host", [HOST, "localhost", "2130706434", "[::ffff:127.0.0.2]"])
async def test_a_private_server_is_refused_by_any_name(rig, form, host):
    if host == "localhost":
        rig.answers = [[HOST]]
    target = f"{host}:{rig.port}"
    reason = f"{target} is a private address. {ADVICE}"
    assert await rig.status_line(form.format(target)) == f"403 shellhand's proxy: {reason}"
    assert (rig.reports, rig.dialled) == ([f"blocked: {reason}"], [])


async def test_a_public_address_of_this_machine_is_refused(rig, public_server, monkeypatch):
    monkeypatch.setattr(addresses, "is_this_machine", lambda address: address == HOST)
    assert await rig.tunnel_status(rig.target) == 403


@pytest.mark.parametrize(
    ("rules", "why"), [(["example.test"], "is not on this channel's list"), ("none", 'is refused by network = "none"')]
)
async def test_a_name_that_is_not_allowed_is_refused_without_a_lookup(rig, rules, why):
    rig.allow(rules)
    reader, _ = await rig.send("CONNECT Secret.example.test:443 HTTP/1.1\r\n\r\n")
    reason = f"shellhand's proxy: secret.example.test:443 {why}. {ADVICE}"
    status_line, *headers, _, body = (await reader.read()).decode().split("\r\n")
    assert (status_line, body) == (f"HTTP/1.1 403 {reason}", f"{reason}\n")
    assert sorted(headers) == ["Connection: close", f"Content-Length: {len(body)}"]
    assert rig.looked_up == []


@pytest.mark.parametrize(("rules", "status"), [("public", 200), ("none", 403), (["*.example.test"], 403)])
async def test_only_public_allows_the_hosts_mirror_at_a_private_address(rig, monkeypatch, rules, status):
    monkeypatch.setattr(mirrors, "endpoints", lambda _: {("mirror.example.test", rig.port)})
    rig.allow(rules)
    rig.answers = [[HOST], [HOST]]
    assert await rig.tunnel_status(f"mirror.example.test:{rig.port}") == status
    assert await rig.tunnel_status(f"mirror.example.test:{rig.port + 1}") == 403


async def test_a_listed_host_may_be_private_unless_the_channel_has_plain_settings(rig):
    rig.allow([rig.target])
    assert await rig.tunnel_status(rig.target) == 200
    rig.settings = rig.settings.plain()
    refusal = await rig.status_line(f"CONNECT {rig.target}")
    assert refusal.endswith("in shellhand.toml, in a table that names this private channel, allows it")


@pytest.mark.parametrize("rules", [["public"], ["*.example.test"]])
async def test_the_address_that_was_checked_is_the_one_connected_to(rig, public_server, rules):
    rig.allow(rules)
    target = f"www.example.test:{rig.port}"
    rig.answers = [[HOST], ["127.0.0.3"]]
    assert await rig.tunnel_status(target) == 200
    rig.answers = [[HOST, "::1"]]
    assert await rig.tunnel_status(target) == 403
    assert await rig.tunnel_status(f"[::1]:{rig.port}") == 403
    assert rig.dialled == [HOST]


async def test_an_address_that_is_silent_does_not_hold_up_the_next(rig, monkeypatch):
    monkeypatch.setattr("sandboxes.network.dialling._HEAD_START_SECONDS", 0.01)
    monkeypatch.setattr(proxy, "_TIMEOUT_SECONDS", None)
    rig.allow(["example.test"])
    rig.answers = [["127.0.0.3", HOST]]
    rig.silent = {"127.0.0.3"}
    assert await rig.tunnel_status(f"example.test:{rig.port}") == 200


async def test_every_address_is_tried_with_ipv4_first(rig):
    rig.allow(["example.test"])
    refusing = [f"127.0.0.{number}" for number in range(3, 8)]
    rig.answers = [["::1", *refusing, HOST]]
    assert await rig.tunnel_status(f"example.test:{rig.port}") == 200
    assert rig.dialled == [*refusing, HOST]


async def test_a_host_that_cannot_be_reached_says_why(rig):
    rig.allow(["example.test"])
    assert await rig.status_line("CONNECT example.test") == "502 shellhand's proxy: the name example.test was not found"
    rig.answers = [["127.0.0.3"]]
    refusal = await rig.status_line("GET http://example.test/")
    assert refusal == "502 shellhand's proxy: example.test:80 did not take the connection"
    assert rig.reports == []


@pytest.mark.parametrize(
    "request_line",
    ["", "GET /", "GET https://a.test/", "GET http:///", "GET http://a.test/ b", "GET http://é.test/", "CONNECT a:b"],
)
async def test_what_is_not_a_proxy_request_is_refused(rig, request_line):
    assert await rig.status_line(request_line) == "400 shellhand's proxy: that is not a proxy request"
    assert rig.looked_up == []


@pytest.mark.parametrize("version", ["1.0", "1.1"])
async def test_a_request_is_forwarded_as_written_but_for_its_connection_headers(rig, version):
    rig.allow([HOST])
    await rig.send(
        f"GET http://user:secret@{rig.target}//a/../%7e%2f?b=%2f+c HTTP/{version}\r\nhost: other.test\r\n"
        "X-Twice: 1\r\nProxy-Authorization: x\r\nConnection: keep-alive\r\nKeep-Alive: 5\r\nx-twice: é\r\n\r\n"
    )
    server_reader, _ = await rig.accepted.get()
    assert (await server_reader.readuntil(b"\r\n\r\n")).decode() == (
        f"GET //a/../%7e%2f?b=%2f+c HTTP/{version}\r\nHost: {rig.target}\r\n"
        "X-Twice: 1\r\nx-twice: é\r\nConnection: close\r\n\r\n"
    )


async def test_bodies_stream_both_ways(rig):
    rig.allow([HOST])
    first_chunk = "5\r\nfirst\r\n"
    reader, writer = await rig.send(
        f"PUT http://{rig.target} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{first_chunk}"
    )
    server_reader, server_writer = await rig.accepted.get()
    assert b"\r\nTransfer-Encoding: chunked\r\n" in await server_reader.readuntil(first_chunk.encode())
    with closing(server_writer):
        server_writer.write(b"HTTP/1.1 200 OK\r\n\r\nearly")
        assert await reader.readuntil(b"early") == b"HTTP/1.1 200 OK\r\n\r\nearly"
        writer.write(b"0\r\n\r\n")
        assert await server_reader.readexactly(5) == b"0\r\n\r\n"
        server_writer.write(b"late")
    assert await reader.read() == b"late"


async def test_a_tunnel_still_downloads_after_its_client_has_sent_all(rig):
    rig.allow([HOST])
    reader, writer, server_reader, server_writer = await rig.open_tunnel(rig.target)
    writer.write(b"\0question")
    writer.write_eof()
    assert await server_reader.read() == b"\0question"
    with closing(server_writer):
        server_writer.write(b"\xffanswer")
    assert await reader.read() == b"\xffanswer"


@pytest.mark.parametrize("rules", ["none", "public"])
async def test_an_open_connection_ends_when_the_settings_allow_less(rig, monkeypatch, rules):
    monkeypatch.setattr(proxy, "_RECHECK_SECONDS", 0.01)
    rig.allow([HOST])
    reader, _, server_reader, _ = await rig.open_tunnel(rig.target)
    rig.allow(rules)
    assert (await reader.read(), await server_reader.read()) == (b"", b"")


async def test_a_sandbox_has_only_so_many_connections(rig, monkeypatch):
    monkeypatch.setattr(proxy, "_MAX_CONNECTIONS", 1)
    rig.allow([HOST])
    *_, server_writer = await rig.open_tunnel(rig.target)
    reader, _ = await rig.send("")
    assert await reader.read() == b""
    server_writer.close()
    await until(lambda: not rig.proxy._connections)
    assert await rig.tunnel_status(rig.target) == 200


async def test_a_client_that_never_finishes_its_request_is_dropped(rig, monkeypatch):
    monkeypatch.setattr(proxy, "_TIMEOUT_SECONDS", 0.01)
    reader, _ = await rig.send("GET http://")
    assert await reader.read() == b""


async def test_slow_lookups_hold_up_nothing_but_their_own_sandbox(rig, stack):
    for number in range(64):
        await rig.send(f"CONNECT slow{number}.test:443 HTTP/1.1\r\n\r\n")
    await until(lambda: len(rig.looked_up) > 4)
    other = Rig(stack)
    async with asyncio.timeout(20):
        assert await other.tunnel_status(rig.target) == 403
        await asyncio.to_thread(int)
    assert len(rig.looked_up) < 64
