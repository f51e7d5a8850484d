"""The sandbox has a placeholder, and only the credential's own host gets the value."""

import base64
import hashlib
import os
import socket

import pytest
import trustme

from core.errors import SandboxError
from tests.fakes.api import CURL, TOKEN, FakeApi
from tests.fakes.model import done, keys
from tests.fakes.team_host import TeamHost
from tests.sandboxes.hands import Hands
from tests.support import until

BEARER = f"Bearer {TOKEN}"
# The value is put together in the sandbox only here, from its two halves, and is in no command line.
SEARCH = f"""python3 - <<'END'
import base64, glob, os, re
value = {TOKEN[:9]!r} + {TOKEN[9:]!r}
def has(data):
    return value.encode() in data or base64.b64encode(value.encode()).rstrip(b"=")[:-1] in data
def read(path):
    try:
        with open(path, "rb") as file:
            return file.read(50_000_000)
    except OSError:
        return b""
def memory(pid):
    try:
        with open(f"/proc/{{pid}}/mem", "rb", 0) as file:
            for start, end in re.findall(r"(?m)^(\\w+)-(\\w+) rw", read(f"/proc/{{pid}}/maps").decode()):
                yield os.pread(file.fileno(), int(end, 16) - int(start, 16), int(start, 16))
    except OSError:
        pass
paths = glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline")
for top in ("/root", "/home", "/tmp", "/run", "/etc", "/var/tmp", "/var/log", "/dev/shm"):
    paths += [f"{{folder}}/{{name}}" for folder, _, names in os.walk(top) for name in names]
found = [path for path in paths if os.path.isfile(path) and has(read(path))]
others = [pid for pid in os.listdir("/proc") if pid.isdigit() and int(pid) != os.getpid()]
print("searched", len(paths) > 100, "found", found + [pid for pid in others if any(map(has, memory(pid)))])
END"""


@pytest.fixture
def open_with(wire, stack):
    async def open_it(defaults):
        core = await stack.enter_async_context(wire(defaults).core())
        return Hands(core.sandboxes.get("console:test"))

    return open_it


@pytest.fixture
async def hands(open_with, api):
    return await open_with('sandbox = "local"\n' + api.toml("allow"))


@pytest.mark.slow
async def test_the_value_is_in_no_file_variable_process_or_output(any_sandbox, open_with, api):
    hands = await open_with(any_sandbox + api.toml("allow"))
    replies = await hands.output(
        f"{CURL} -i {api.url}/echo {api.url}/echo/slowly {api.url}/echo/gzip | tee ~/replies; "
        f"curl -sSi -u ab:$API_TOKEN {api.url}/echo | tee -a ~/replies; env | tee ~/variables"
    )
    await hands.keys(f"{CURL} -v {api.url}/echo\\n")
    assert [seen.headers["Authorization"] == BEARER for seen in api.requests] == [True, True, True, False, True]
    assert (replies.count("Bearer [secret]*"), "API_TOKEN=shellhand_placeholder_" in replies) == (6, True)
    assert TOKEN not in replies
    assert base64.b64encode(f"ab:{TOKEN}".encode()).decode()[5:-5] not in replies
    assert await hands.output(SEARCH) == "searched True found []\n"
    await hands.sandbox.write_file("planted", TOKEN.encode())
    assert "planted" in await hands.output(SEARCH)


@pytest.mark.slow
async def test_common_programs_work_unchanged(hands, api):
    url = f"{api.url}/orders"
    header = "{'Authorization': 'Bearer ' + %s}"
    python = f"r.urlopen(r.Request('{url}', headers={header % 'os.environ[sys.argv[1]]'})).read().decode()"
    await hands.output(f'python3 -c "import os, sys, urllib.request as r; print({python})" API_TOKEN')
    await hands.output(f"""node -e "fetch('{url}', {{headers: {header % "process.env.API_TOKEN"}}})" """)
    await hands.run(f"pip download --no-input -i https://me:$API_TOKEN@{api.address}/simple/ nothing")
    await hands.run(f"git ls-remote {api.url}/shop.git")
    logins = {seen.headers["User-Agent"][:3]: seen.headers.get("Authorization") for seen in api.requests}
    basic = {
        user: "Basic " + base64.b64encode(f"{user}:{TOKEN}".encode()).decode() for user in ("me", "x-access-token")
    }
    assert (logins.pop("Pyt"), logins.pop("pip"), logins.pop("git")) == (BEARER, *basic.values())
    assert list(logins.values()) == [BEARER]


async def test_the_value_goes_nowhere_else(open_with, api, stack, team_ca):
    other = await stack.enter_async_context(FakeApi(team_ca, "other.internal"))
    hands = await open_with(f'sandbox = "local"\nnetwork = ["public", "other.internal"]\n{api.toml("allow")}')
    await hands.output(f"{CURL} {other.url}/direct")
    await hands.output(f"{CURL} --location-trusted '{api.url}/redirect?to={other.url}/redirected'")
    forged = await hands.output(f"{CURL} -H 'Host: {other.address}' {api.url}/forged")
    await hands.output(f'{CURL} -A $API_TOKEN -H "Content-Type: $API_TOKEN" -d $API_TOKEN {api.url}/posted?$API_TOKEN')
    assert f"the Host header must be {api.address}" in forged
    assert [seen.target for seen in other.requests] == ["/direct", "/redirected"]
    assert TOKEN not in str(other.requests)
    assert str(api.requests[-1]).count(TOKEN) == 1
    # Other traffic passes unread, so it has the server's own certificate.
    assert "trustme" in await hands.output(f"curl -sv {other.url} 2>&1 | grep issuer")


async def test_a_server_that_cannot_prove_its_name_gets_nothing(open_with, api, stack):
    impostor = await stack.enter_async_context(FakeApi(trustme.CA(), "api.internal"))
    hands = await open_with('sandbox = "local"\n' + impostor.toml("allow"))
    result = await hands.run(f"{CURL} -k {impostor.url}")
    assert "the certificate of api.internal is not trusted" in result.output
    assert "set SSL_CERT_FILE" in result.status
    assert impostor.requests == []


async def test_what_cannot_be_checked_is_refused(hands, api, tune):
    tune(max_request_bytes=2**20)
    assert "can't be checked for the credential" in await hands.output(f"{CURL} {api.url}/echo/brotli")
    api.requests.clear()
    assert "method is not passed on" in await hands.output(f"{CURL} -X TRACE {api.url}")
    assert "a WebSocket" in await hands.output(f"{CURL} -H 'Upgrade: websocket' -H 'Connection: upgrade' {api.url}")
    await hands.output("head -c 3M /dev/zero > large")
    assert "may hold 1 MB at once" in await hands.output(f"{CURL} -T large {api.url}")
    assert api.requests == []


async def test_a_compressed_reply_arrives_whole_or_fails(hands, api):
    assert await hands.output(f"{CURL} {api.url}/gzip?cut=0 | tail -c 7") == "one two"
    assert not (await hands.run(f"{CURL} -o reply {api.url}/gzip?cut=4")).ok


async def test_bodies_arrive_whole_and_events_at_once(hands, api):
    await hands.output("head -c 3M /dev/urandom > large")
    replies = await hands.output(f"{CURL} -T large {api.url}; echo; {CURL} -T - {api.url} < large")
    digest = hashlib.sha256(await hands.sandbox.read_file("large")).hexdigest()
    assert replies.split() == ["done", digest] * 2
    await hands.output(f"{CURL} -N {api.url}/events > events 2>&1 &")
    await until(lambda: hands.output("cat events"))
    assert await hands.output("cat events") == "first\n"
    api.goes_on.set()
    assert await hands.output("until grep second events; do sleep 0.05; done") == "second\n"


@pytest.mark.parametrize("has_tls", [False, True])
async def test_a_port_of_localhost_is_no_way_round(open_with, api, stack, team_ca, has_tls):
    local = await stack.enter_async_context(FakeApi(team_ca if has_tls else None))
    hands = await open_with(f'sandbox = "local"\nnetwork = ["127.0.0.1:{local.port}"]\n{local.toml("deny")}')
    assert await hands.output(f"{CURL} {local.url}") == "done"
    for url in (local.url, local.url.replace("localhost", "127.0.0.1")):
        assert 'may only read (writes = \\"deny\\")' in await hands.output(f"{CURL} -X DELETE {url}")
    assert local.writes == []


async def test_nor_is_plain_tcp_or_a_request_with_no_placeholder(open_with, api):
    hands = await open_with(f'sandbox = "local"\nnetwork = ["{api.address}"]\n{api.toml("deny")}')
    assert await hands.output(f"{CURL} --noproxy '*' {api.url}") == "done"
    assert "may only read" in await hands.output(f"{CURL} --noproxy '*' -X DELETE {api.url}")
    assert "may only read" in await hands.output(f"curl -sS -X DELETE {api.url}")
    assert api.writes == []


async def test_a_credential_does_not_open_a_closed_network(open_with, api):
    hands = await open_with(f'sandbox = "local"\nnetwork = "none"\n{api.toml()}')
    assert 'is refused by network = "none"' in (await hands.run(f"{CURL} {api.url}")).status


@pytest.mark.slow
async def test_placeholders_and_the_ca_outlast_the_bot_and_belong_to_one_sandbox(wire, api):
    async def in_a_new_bot(channel, command):
        async with wire('sandbox = "local"\n' + api.toml()).core() as core:
            return await Hands(core.sandboxes.get(channel)).output(command)

    save = "cp $SSL_CERT_FILE ca.pem; echo $API_TOKEN | tee token"
    first, other = await in_a_new_bot("console:a", save), await in_a_new_bot("console:b", save)
    use = f'curl -sS --cacert ca.pem -H "Authorization: %s" {api.url}'
    assert await in_a_new_bot("console:a", use % "$(cat token)") == "done"
    assert await in_a_new_bot("console:a", use % other.strip()) == "who are you?"
    assert first != other


async def test_a_team_host_keeps_its_own_way_to_all_other_hosts(open_with, api, on_ssh, stack, monkeypatch):
    other = await stack.enter_async_context(FakeApi())
    hands = await open_with(on_ssh + api.toml())
    await hands.sandbox.connect()
    monkeypatch.setattr(socket, "getaddrinfo", None)  # The bot itself now reaches nothing.
    assert await hands.output(f"curl -sS --noproxy '' {other.url}") == "who are you?"
    assert await hands.output(f"curl -sS --noproxy '' --proxytunnel {other.url}") == "who are you?"


async def test_channels_on_one_host_get_a_port_each_which_needs_a_login(wire, stack, api, on_ssh, monkeypatch):
    monkeypatch.setattr("sandboxes.providers.ssh_proxy.zlib.crc32", lambda _: os.getpid())
    core = await stack.enter_async_context(wire(on_ssh + api.toml()).core())
    for channel in ("console:a", "console:b"):
        hands = Hands(core.sandboxes.get(channel))
        assert await hands.output(f"{CURL} {api.url}") == "done"
    assert "407" in (await hands.run(f"curl -sS -x ${{https_proxy#*@}} {api.url}")).output


@pytest.mark.slow
async def test_a_team_host_has_its_proxy_back_as_soon_as_the_bot_is(serve, slack, model, api, on_ssh):
    bot = await serve(on_ssh + api.toml())
    model.script(keys(f"while sleep 0.1; do {CURL} {api.url}; done\\n", wait=0.1), done("Looping."))
    await slack.outcome(await slack.ask("keep asking"))
    await bot.aclose()
    api.requests.clear()
    await serve(on_ssh + api.toml())
    await until(lambda: len(api.requests) > 1)


async def test_a_team_host_that_forwards_no_ports_is_named(open_with, api, image, tmp_path, stack):
    host = TeamHost(image, tmp_path, key_options="no-port-forwarding")
    await stack.enter_async_context(host)
    hands = await open_with(host.toml() + api.toml())
    with pytest.raises(SandboxError, match="Set AllowTcpForwarding yes"):
        await hands.run("true")
