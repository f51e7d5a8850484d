"""A listed host:port takes any TCP, by its own name."""

import asyncio

import pytest
from yarl import URL

from core.settings.network import address_in_sandbox, name_in_sandbox
from tests.support import PSQL_PACKAGES

pytestmark = pytest.mark.usefixtures("own_dns")


@pytest.fixture
def greeter(stack):
    async def start(greeting):
        def greet(_reader, writer):
            writer.write(greeting)
            writer.close()

        server = await asyncio.start_server(greet, "127.0.0.1", 0)
        stack.callback(server.close)
        return server.sockets[0].getsockname()[1]

    return start


async def test_only_the_listed_host_and_port_are_open(made_sandbox, open_sandbox, greeter):
    listed, unlisted = await greeter(b"listed"), await greeter(b"unlisted")
    hands = open_sandbox(f'{made_sandbox}network = ["public", "db.internal:{listed}", "any.internal"]')
    assert await hands.output(f"cat </dev/tcp/db.internal/{listed}") == "listed"
    for address in (f"db.internal/{unlisted}", f"any.internal/{listed}", f"localhost/{listed}"):
        assert not (await hands.run(f"cat </dev/tcp/{address}")).ok


@pytest.mark.slow
async def test_psql_queries_a_real_postgresql(made_sandbox, open_sandbox, postgres_server):
    assert PSQL_PACKAGES.exists(), "psql's packages are missing. scripts/test --all fetches them."
    url = URL(postgres_server.new_database()).with_host("db.internal")
    hands = open_sandbox(f'{made_sandbox}network = ["db.internal:{url.port}"]')
    for package in PSQL_PACKAGES.iterdir():
        await hands.sandbox.write_file(f"debs/{package.name}", package.read_bytes())
    await hands.output("dpkg --install debs/*.deb")
    assert await hands.output(f"psql '{url}' -Atc 'select 6 * 7'") == "42\n"


async def test_ssh_logs_in_to_a_listed_host(open_sandbox, team_host):
    hands = open_sandbox(f'sandbox = "local"\nnetwork = ["box.internal:{team_host.port}"]')
    await hands.sandbox.write_file("key", team_host.key_file.read_bytes())
    login = f"ssh -i key -o StrictHostKeyChecking=accept-new -p {team_host.port} agent@box.internal"
    assert (await hands.output(f"chmod 600 key; {login} id -un")).endswith("agent\n")


async def test_a_host_that_is_down_is_named_in_the_step(open_sandbox):
    hands = open_sandbox('sandbox = "local"\nnetwork = ["db.nowhere:5432"]')
    assert "the name db.nowhere was not found" in (await hands.run("cat </dev/tcp/db.nowhere/5432")).status


def test_each_host_has_a_place_of_its_own_on_loopback():
    addresses = {address_in_sandbox(host) for host in ("db1.internal", "db2.internal", "10.0.0.5", "127.0.0.1")}
    assert [address.startswith("127.") for address in addresses] == [True] * 4
    names = [name_in_sandbox(host) for host in ("10.0.0.5", "fd00::5", "127.0.0.2", "db")]
    assert names == ["ip-10-0-0-5", "ip-fd00-5", "127.0.0.2", "db"]
