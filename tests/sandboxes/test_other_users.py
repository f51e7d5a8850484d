"""A local sandbox has one user, and programs that want another still run."""

import shutil

import pytest

from tests.fakes.mirror import serve_as_the_hosts_mirror
from tests.sandboxes.marks import on_every_managed_provider, on_local_only, shares_a_sandbox
from tests.support import POSTGRES_PACKAGES

WHO = "id -un; stat -c %U /tmp; python3 -c 'import os; print(os.stat(\"/tmp\").st_uid == os.geteuid())'"


@shares_a_sandbox
@on_local_only
@pytest.mark.parametrize(
    "become", ["su -s /bin/sh games", "su -s /bin/sh - games", "runuser -u games -- sh", "sudo -u games sh"]
)
async def test_a_program_that_is_started_for_another_user_is_that_user(hands, become):
    assert await hands.output(f"{become} <<'END'\n{WHO}\nEND") == "games\ngames\nTrue\n"


@shares_a_sandbox
@on_local_only
async def test_root_stays_as_it_is_and_has_no_postgresql_yet(hands):
    assert await hands.output("sudo sh -c 'id -un; echo $LD_PRELOAD'; command -v pg_ctlcluster; :") == "root\n\n"


@shares_a_sandbox
@on_every_managed_provider
async def test_another_user_can_read_what_the_variables_name(hands):
    assert await hands.output("cd /; runuser -u games -- sh -c 'test -r $SSL_CERT_FILE && node -p 1'") == "1\n"


@shares_a_sandbox
@on_every_managed_provider
async def test_a_login_as_another_user_has_the_network_too(hands):
    show = "printenv https_proxy no_proxy SSL_CERT_FILE"
    assert (await hands.output(f"runuser -s /bin/sh -l games -c '{show}'")).endswith(await hands.output(show))


@pytest.mark.slow
async def test_postgresql_installs_and_runs_in_debians_usual_way(open_sandbox, tmp_path, stack, monkeypatch):
    assert POSTGRES_PACKAGES.exists(), "PostgreSQL's packages are missing. scripts/test fetches them."
    mirror = await serve_as_the_hosts_mirror(shutil.copytree(POSTGRES_PACKAGES, tmp_path / "debs"), stack, monkeypatch)
    hands = open_sandbox('sandbox = "local"')
    await hands.output(f"echo 'deb [trusted=yes] {mirror.origin}/ ./' > /etc/apt/sources.list; apt-get update")
    assert (await hands.run("apt-get install -y postgresql", timeout=280)).ok
    await hands.output("service postgresql start")
    assert await hands.output("su - postgres -c \"psql -Atc 'select current_user'\"") == "postgres\n"
    assert "down" in await hands.output("service postgresql stop; pg_lsclusters")
