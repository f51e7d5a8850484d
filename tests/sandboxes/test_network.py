"""A real sandbox's programs reach the proxy. test_proxy.py covers what the proxy decides."""

import asyncio
import subprocess

import pytest

from sandboxes.network import mirrors
from tests.fakes.mirror import Site, serve_as_the_hosts_mirror

CONTROL = "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: Test <t@example.com>\nDescription: Greets\n"


@pytest.fixture
async def mirror(tmp_path, stack, monkeypatch):
    """Serves a Debian repository with one package, and sets the host's apt to use it."""
    package = tmp_path / "package"
    (package / "DEBIAN").mkdir(parents=True)
    (package / "DEBIAN").chmod(0o755)
    (package / "DEBIAN/control").write_text(CONTROL)
    (package / "greeting").write_text("hello from a package\n")
    await asyncio.to_thread(subprocess.check_output, ["dpkg-deb", "-b", "package", "greet.deb"])
    return await serve_as_the_hosts_mirror(tmp_path, stack, monkeypatch)


@pytest.fixture
def start_site(tmp_path, stack):
    (tmp_path / "page").write_text("hello\n")
    return lambda: stack.enter_async_context(Site(tmp_path))


@pytest.mark.slow
async def test_apt_installs_from_the_hosts_mirror_although_its_address_is_private(open_sandbox, made_sandbox, mirror):
    hands = open_sandbox(made_sandbox)
    await hands.output(f"echo 'deb [trusted=yes] {mirror.origin}/ ./' > /etc/apt/sources.list")
    await hands.output("sudo apt-get update && sudo apt-get install -y greet")
    assert await hands.output("cat /greeting") == "hello from a package\n"


@pytest.mark.parametrize(
    ("rule", "why"),
    [("public", "is a private address"), ("{0.host}:{0.port}", "is not on this channel's list")],
    ids=["public", "list"],
)
async def test_a_redirect_is_checked_too_and_its_step_says_why_it_was_refused(
    open_sandbox, made_sandbox, start_site, monkeypatch, rule, why
):
    allowed = await start_site()
    other = await start_site()
    monkeypatch.setattr(mirrors, "endpoints", lambda _: {(allowed.host, allowed.port)})
    hands = open_sandbox(f'{made_sandbox}network = ["{rule.format(allowed)}"]')
    assert await hands.output(f"curl -sS --proxytunnel {allowed.origin}/page") == "hello\n"
    refused = await hands.run(f"curl -sS --fail --location '{allowed.origin}/?to={other.origin}'")
    assert refused.status.startswith(f"exit 22; blocked: {other.host}:{other.port} {why}. Listing it under `network`")
    assert "403" in refused.output
    assert other.hits == 0
    assert (await hands.run("true")).status == "exit 0"


async def test_a_sandbox_uses_the_proxy_of_whichever_bot_is_left(open_sandbox, made_sandbox, start_site):
    """The first bot allows nothing, so this also shows that a change of `network` needs no new sandbox."""
    site = await start_site()
    first = open_sandbox(f'{made_sandbox}network = "none"')
    assert 'network = "none"' in (await first.keys(rf"curl {site.origin}/page\n")).status
    assert site.hits == 0

    second, third, fourth = (open_sandbox(f'{made_sandbox}network = ["{site.host}"]') for _ in range(3))
    for hands in (second, third, fourth):
        await hands.output("true")
    for leaving in (first, fourth, second):
        await leaving.sandbox.close()
        # In a container, the next bot takes the proxy's port a moment after the last one has left it.
        assert await third.output(f"curl -s --retry 5 --retry-connrefused {site.origin}/page") == "hello\n"
