import asyncio
import secrets

from tests.fakes.mirror import Site
from tests.support import Sleep, free_port

CONTROL = "/etc/ssh/sshd_config.d\n"  # Shows that the search itself works.


async def test_it_sees_none_of_the_bots_files_processes_or_variables(hands, tmp_path, monkeypatch, stack):
    monkeypatch.setenv("BOT_SECRET", "hunter2")
    (marker := tmp_path / secrets.token_hex()).touch()
    sleep = Sleep()
    process = await asyncio.create_subprocess_exec(*str(sleep).split())
    stack.push_async_callback(process.wait)
    stack.callback(process.kill)
    names = " -o -name ".join([marker.name, "client_key", "container_key", "docker.sock", "serviceaccount"])
    assert await hands.output(f"find / -name {names} -o -name sshd_config.d 2>/dev/null; :") == CONTROL
    assert sleep.seconds not in await hands.output("ps axww")
    assert not (await hands.run("grep -as 'hunte[r]2' /proc/*/environ")).ok


async def test_it_reaches_no_server_of_the_hosts(open_sandbox, made_sandbox, tmp_path, stack):
    site, hands = await stack.enter_async_context(Site(tmp_path)), open_sandbox(made_sandbox)
    assert (await hands.run(f"curl --noproxy '*' {site.origin}")).status == "exit 7"
    assert await hands.output("ip -o link | cut -d: -f2; ip route") == " lo\n"
    assert site.hits == 0


async def test_channels_share_nothing(open_sandbox, made_sandbox):
    one, other = (open_sandbox(made_sandbox, f"console:{name}") for name in ("one", "other"))
    sleep, port = Sleep(), free_port()
    await one.output(f"touch {{~,/etc,/tmp,/dev/shm}}/marker; {sleep} & python3 -m http.server -b 127.0.0.1 {port} &")
    assert "marker" in await one.output(f"curl -s --retry 9 --retry-connrefused 127.0.0.1:{port}")
    assert await other.output("find ~ /etc /tmp /dev/shm -name marker") == ""
    assert sleep.seconds not in await other.output("ps axww")
    assert (await other.run(f"curl 127.0.0.1:{port}")).status == "exit 7"
    assert "403" in (await other.run(f"curl --fail --noproxy '' 127.0.0.1:{port}")).output


async def test_it_can_make_no_mount_or_device(open_sandbox, made_sandbox):
    hands = open_sandbox(made_sandbox)
    mount = "import ctypes; print(ctypes.CDLL(None).mount(b'none', b'/tmp', b'tmpfs', 0, None))"
    assert await hands.output(f'python3 -c "{mount}"') == "-1\n"
    assert "not permitted" in (await hands.run("mknod /tmp/zero c 1 5")).output


async def test_it_survives_killing_everything_in_it(open_sandbox, made_sandbox):
    hands = open_sandbox(made_sandbox)
    await hands.run("kill -9 -1; kill -9 1")
    assert await hands.output("echo alive") == "alive\n"
