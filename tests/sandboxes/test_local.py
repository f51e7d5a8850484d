import asyncio
import shutil
import subprocess

import pytest

from core.errors import SandboxError
from sandboxes.providers.local import bubblewrap
from sandboxes.providers.local.egress import is_public, is_this_machine
from tests.fakes.mirror import Site, serve_as_the_hosts_mirror
from tests.support import Sleep, until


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


async def test_it_sees_nothing_of_the_host(open_sandbox, tmp_path, monkeypatch, stack):
    monkeypatch.setenv("BOT_SECRET", "hunter2")
    (tmp_path / "marker").touch()
    sleep = Sleep()
    process = await asyncio.create_subprocess_exec(*str(sleep).split())
    stack.push_async_callback(process.wait)
    stack.callback(process.kill)
    site = await stack.enter_async_context(Site(tmp_path))
    hands = open_sandbox()
    assert await hands.output("find / -name marker -o -name shellhand.db -o -name client_key 2>/dev/null; :") == ""
    assert sleep.seconds not in await hands.output("ps axww")
    assert not (await hands.run("grep -as hunter2 /proc/*/environ")).ok
    assert (await hands.run(f"curl --noproxy '*' {site.origin}")).status == "exit 7"
    assert await hands.output("ls /sys/class/net 2>/dev/null; ip -o link | cut -d: -f2; ip route") == " lo\n"
    assert site.hits == 0


async def test_it_is_not_root_on_the_host_and_cannot_nest_namespaces(open_sandbox, tmp_path):
    hands = open_sandbox()
    await hands.output("touch /made-inside")
    [made] = tmp_path.glob("home/sandboxes/*/*/made-inside")
    assert made.stat().st_uid != 0
    assert "not permitted" in (await hands.run("unshare --user true")).output


async def test_channels_share_nothing(open_sandbox, image):
    one, other, sleep = open_sandbox(channel="console:one"), open_sandbox(channel="console:other"), Sleep()
    await one.output(f"touch /etc/marker /tmp/marker /dev/shm/marker; {sleep} &")
    await sleep.started()
    assert await other.output("find /etc /tmp /dev/shm -name marker") == ""
    assert sleep.seconds not in await other.output("ps axww")
    assert not (image / "etc/marker").exists()


async def test_programs_outlast_the_bot_and_files_outlast_the_sandbox(open_sandbox, tmp_path):
    first, sleep = open_sandbox(), Sleep()
    await first.output(f"echo kept > file; {sleep} &")
    await first.sandbox.close()
    second = open_sandbox()
    assert str(sleep) in await second.output("ps axww")
    await second.sandbox.close()
    shutil.rmtree(next(tmp_path.glob("home/sandboxes/*/egress")))
    await until(lambda: sleep.count == 0)
    assert await open_sandbox().output("cat file") == "kept\n"


async def test_two_bots_that_start_at_once_share_one_sandbox(open_sandbox):
    namespaces = await asyncio.gather(*(open_sandbox().output("readlink /proc/1/ns/pid") for _ in range(2)))
    assert namespaces[0] == namespaces[1]


async def test_it_survives_killing_everything_in_it(open_sandbox):
    hands = open_sandbox()
    await hands.run("kill -9 -1; kill -9 1")
    assert await hands.output("echo alive") == "alive\n"


async def test_it_works_from_a_copy_where_overlays_do_not(open_sandbox, monkeypatch, tmp_path):
    monkeypatch.setattr(bubblewrap, "can_overlay", lambda *_: False)
    await open_sandbox().output("touch /made-inside")
    [made] = tmp_path.glob("home/sandboxes/*/copy/made-inside")
    shutil.rmtree(made.parent)


async def test_apt_installs_from_the_hosts_mirror_although_its_address_is_private(open_sandbox, mirror):
    hands = open_sandbox()
    await hands.output(f"echo 'deb [trusted=yes] {mirror.origin}/ ./' > /etc/apt/sources.list")
    await hands.output("sudo apt-get update && sudo apt-get install -y greet")
    assert await hands.output("cat /greeting") == "hello from a package\n"


async def test_the_proxy_refuses_every_way_to_a_private_server(open_sandbox, mirror, tmp_path, stack):
    site, hands = await stack.enter_async_context(Site(tmp_path)), open_sandbox()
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


async def test_the_network_stays_while_any_bot_does(open_sandbox, mirror):
    staying, leaving = open_sandbox(), open_sandbox()
    await staying.output("true")
    await leaving.output("true")
    await leaving.sandbox.close()
    assert "Package: greet" in await staying.output(f"curl -sS {mirror.origin}/Packages")


def test_which_addresses_are_public():
    private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 "
    private += "224.0.0.1 :: ::1 fe80::1 fd00:ec2::254 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::7f00:1"
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:4700::1111", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]))
    assert is_this_machine("127.0.0.1")


@pytest.mark.parametrize(
    ("bwrap", "fix"),
    [(None, "apt-get install bubblewrap"), ("/bin/false", "Allow unprivileged user namespaces")],
)
async def test_with_no_isolation_nothing_runs_and_the_fix_is_named(open_sandbox, monkeypatch, tmp_path, bwrap, fix):
    monkeypatch.setattr(shutil, "which", lambda _: bwrap)
    with pytest.raises(SandboxError, match=fix):
        await open_sandbox().run(f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()
