import asyncio
import socket
import subprocess

import pytest

from core.settings import network
from core.settings.channel_settings import ChannelSettings
from sandboxes.network import proxy as proxy_module
from sandboxes.network.proxy import EgressProxy, is_public, is_this_machine
from tests.fakes.mirror import Site, serve_as_the_hosts_mirror


@pytest.fixture
async def mirror(tmp_path, stack, monkeypatch):
    """A Debian repository with one package, which the host's apt is set to use."""
    package = tmp_path / "package"
    (package / "DEBIAN").mkdir(parents=True)
    (package / "DEBIAN").chmod(0o755)
    control = "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: Test <t@example.com>\nDescription: Greets\n"
    (package / "DEBIAN/control").write_text(control)
    (package / "greeting").write_text("hello from a package\n")
    await asyncio.to_thread(subprocess.check_output, ["dpkg-deb", "-b", "package", "greet.deb"])
    return await serve_as_the_hosts_mirror(tmp_path, stack, monkeypatch)


async def test_apt_installs_from_the_hosts_mirror_although_its_address_is_private(open_sandbox, made_sandbox, mirror):
    hands = open_sandbox(made_sandbox)
    await hands.output(f"echo 'deb [trusted=yes] {mirror.origin}/ ./' > /etc/apt/sources.list")
    await hands.output("sudo apt-get update && sudo apt-get install -y greet")
    assert await hands.output("cat /greeting") == "hello from a package\n"


async def test_the_proxy_refuses_every_way_to_a_private_server(open_sandbox, made_sandbox, mirror, tmp_path, stack):
    site, hands = await stack.enter_async_context(Site(tmp_path)), open_sandbox(made_sandbox)
    assert "Package: greet" in await hands.output(f"curl -sS --proxytunnel {mirror.origin}/Packages")
    for options in (
        site.origin,
        f"--proxytunnel {site.origin}",
        f"--noproxy '' http://localhost:{site.port}",
        f"http://2130706434:{site.port}",
        f"http://[::ffff:127.0.0.2]:{site.port}",
        f"--location '{mirror.origin}/?to={site.origin}'",
    ):
        assert "403" in (await hands.run(f"curl -sS --fail {options}")).output, options
    assert "is a private address" in await hands.output(f"curl -s {site.origin}")
    assert site.hits == 0


async def test_the_network_stays_while_any_bot_does(open_sandbox, made_sandbox, mirror):
    first, second, third = (open_sandbox(made_sandbox) for _ in range(3))
    for hands in (first, second, third):
        await hands.output("true")
    for leaving in (third, first):
        await leaving.sandbox.close()
        assert "Package: greet" in await second.output(
            f"curl -sS --retry 5 --retry-connrefused {mirror.origin}/Packages"
        )


def test_which_addresses_are_public():
    private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 "
    private += "224.0.0.1 :: ::1 fe80::1 fd00:ec2::254 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::7f00:1"
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:4700::1111", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]))
    assert is_this_machine("127.0.0.1")


async def test_a_list_holds_for_redirects_too(open_sandbox, made_sandbox, mirror, tmp_path, stack):
    listed, other = [await stack.enter_async_context(Site(tmp_path)) for _ in range(2)]
    hands = open_sandbox(f'{made_sandbox}network = ["{listed.host}:{listed.port}"]')
    assert "Package: greet" in await hands.output(f"curl -sS {listed.origin}/Packages")
    for site in (other, mirror):
        status = (await hands.run(f"curl -sS --fail --location '{listed.origin}/?to={site.origin}'")).status
        assert status.startswith(f"exit 22; blocked: {site.host}:{site.port} is not on this channel's list")
        assert ("`network`" in status, site.hits) == (True, 0)
    assert (await hands.run("true")).status == "exit 0"


async def test_none_allows_not_even_the_mirror_and_a_change_needs_no_new_sandbox(open_sandbox, made_sandbox, mirror):
    hands = open_sandbox(f'{made_sandbox}network = "none"')
    assert 'network = "none"' in (await hands.keys(rf"curl {mirror.origin}/Packages\n")).status
    assert mirror.hits == 0
    await hands.sandbox.close()
    fetch = f"curl -sS --retry 5 --retry-connrefused {mirror.origin}/Packages"
    assert "Package: greet" in await open_sandbox(made_sandbox).output(fetch)


@pytest.fixture
def through_the_proxy(stack, monkeypatch):
    """The status of a tunnel to a name. Each lookup of a name gets the next of these answers."""

    async def connect(rules, target, *answers):
        answers = list(answers)

        async def look_up(_host, port, **_):
            return [(0, 0, 0, "", (address, port)) for address in answers.pop(0)]

        proxy = EgressProxy("console:test", lambda: ChannelSettings(network=rules), None, lambda _: None)
        stack.push_async_callback(proxy.close)
        ours, theirs = socket.socketpair()
        proxy.accept(*await asyncio.open_connection(sock=theirs))
        reader, writer = await asyncio.open_connection(sock=ours)
        stack.callback(writer.close)
        monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", look_up)
        writer.write(f"CONNECT {target} HTTP/1.1\r\n\r\n".encode())
        return int((await reader.readline()).split()[1])

    return connect


async def test_the_address_that_was_checked_is_the_one_connected_to(through_the_proxy, tmp_path, stack, monkeypatch):
    site = await stack.enter_async_context(Site(tmp_path))
    monkeypatch.setattr(proxy_module, "is_public", lambda address: address == site.host)
    monkeypatch.setattr(proxy_module, "is_this_machine", lambda _: False)
    target = f"www.example.test:{site.port}"
    for rules in (["public"], ["*.example.test"]):
        assert await through_the_proxy(rules, target, [site.host], ["127.0.0.3"]) == 200
        assert await through_the_proxy(rules, target, [site.host, "::1"]) == 403
        assert await through_the_proxy(rules, f"[::1]:{site.port}", ["::1"]) == 403


async def test_a_name_that_is_not_allowed_is_not_even_looked_up(through_the_proxy):
    assert await through_the_proxy(["example.test"], "secret.example.test:443") == 403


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
    rules = network.network_rules([rule])
    assert (network.names(rules, host, port) or network.covers(rules, host, port)) == is_allowed
