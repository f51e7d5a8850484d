import pytest

from tests.fakes.mirror import Site
from tests.sandboxes.marks import on_every_managed_provider, shares_a_sandbox
from tests.support import Sleep, free_port

pytestmark = shares_a_sandbox


@on_every_managed_provider
async def test_it_reaches_no_server_of_the_hosts(hands, tmp_path):
    async with Site(tmp_path) as site:
        assert (await hands.run(f"curl --noproxy '*' {site.origin}")).status == "exit 7"
    assert await hands.output("ip -o link | cut -d: -f2; ip route") == " lo\n"
    assert site.hits == 0


@pytest.mark.slow
@on_every_managed_provider
async def test_channels_share_nothing(hands, shared):
    other, sleep, port = shared.open_again(channel="console:other"), Sleep(), free_port()
    await hands.output(f"touch {{~,/etc,/tmp,/dev/shm}}/marker; {sleep} & python3 -m http.server -b 127.0.0.1 {port} &")
    assert "marker" in await hands.output(f"until curl -s 127.0.0.1:{port}; do sleep 0.1; done")
    assert await other.output("find ~ /etc /tmp /dev/shm -name marker") == ""
    assert sleep.seconds not in await other.output("ps axww")
    assert (await other.run(f"curl 127.0.0.1:{port}")).status == "exit 7"
    assert "403" in (await other.run(f"curl --fail --noproxy '' 127.0.0.1:{port}")).output


@on_every_managed_provider
async def test_it_can_make_no_mount_or_device(hands):
    mount = "import ctypes; print(ctypes.CDLL(None).mount(b'none', b'/tmp', b'tmpfs', 0, None))"
    assert await hands.output(f'python3 -c "{mount}"') == "-1\n"
    assert "not permitted" in (await hands.run("mknod /tmp/zero c 1 5")).output
