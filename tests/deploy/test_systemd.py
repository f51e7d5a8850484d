"""systemd checks the unit, but does not run it. The tests start its command as systemd would."""

import asyncio
import os
import shlex
import shutil
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.pool import SandboxPool
from sandboxes.providers.local.bubblewrap import hand_over, sandbox_uid
from tests.deploy.rehearsal import answers_across_a_restart, variables_for, write_settings
from tests.engines.enclosure import AS_ROOT, PATH
from tests.fakes.mirror import serve_as_the_hosts_mirror
from tests.sandboxes.hands import Hands
from tests.support import ROOT, SYSTEMD_PACKAGES

pytestmark = pytest.mark.slow

UNIT = (ROOT / "deploy/shellhand.service").read_text()
SERVICE = dict(line.split("=", 1) for line in UNIT.splitlines() if "=" in line and not line.startswith("#"))
CHECKOUT = "/opt/shellhand"


async def test_systemd_has_no_complaint_about_the_unit(image, variables, tmp_path, stack, monkeypatch):
    """systemd is installed in a sandbox, so this machine's init and services stay as they are."""
    mirror = await serve_as_the_hosts_mirror(shutil.copytree(SYSTEMD_PACKAGES, tmp_path / "debs"), stack, monkeypatch)
    pool = SandboxPool(Settings.parse(variables), Channels.parse('[defaults]\nsandbox = "local"'))
    stack.push_async_callback(pool.close)
    hands = Hands(pool.get("console:test"))
    await hands.output(f"echo 'deb [trusted=yes] {mirror.origin}/ ./' > /etc/apt/sources.list; apt-get update")
    await hands.output(f"apt-get install -qy systemd && install -D /bin/true {CHECKOUT}/.venv/bin/shellhand")
    await hands.sandbox.write_file("/etc/systemd/system/shellhand.service", UNIT.encode())

    checked = await hands.run("systemd-analyze verify shellhand.service")
    assert (checked.output, checked.status) == ("", "exit 0")  # A misspelt key shows only in the output.
    await hands.output("systemctl enable shellhand && test -L /etc/systemd/system/multi-user.target.wants/shellhand.*")


@pytest.fixture
def state(tmp_path):
    folder = tmp_path / "home"  # The `variables` fixture ends the sandboxes that it finds there.
    folder.mkdir(mode=int(SERVICE["StateDirectoryMode"], 8))
    return folder


@pytest.fixture
def start_service(image, state, tmp_path):
    """The service sees the checkout at its documented place, and can write only to the folders that the unit names."""
    user, cache = SERVICE["User"], f"/var/cache/{SERVICE['CacheDirectory']}"
    (tmp_path / "cache/images").mkdir(parents=True)
    # The user has the number that the cached image was built for.
    (tmp_path / "passwd").write_text(f"{user}:x:{sandbox_uid()}:{sandbox_uid()}::/nonexistent:/usr/sbin/nologin\n")
    mounts = ["--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"]
    mounts += ["--dir", "/run", "--perms", "1777", "--tmpfs", "/tmp"]
    for folder in ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", sys.base_prefix, ROOT):
        mounts += ["--dir", Path(folder).parent, "--ro-bind-try", folder, folder]
    mounts += ["--dir", "/opt", "--ro-bind", ROOT, CHECKOUT, "--ro-bind", tmp_path / "passwd", "/etc/passwd"]
    mounts += ["--dir", "/var/lib", "--bind", state, f"/var/lib/{SERVICE['StateDirectory']}"]
    mounts += ["--dir", "/var/cache", "--bind", tmp_path / "cache", cache]
    mounts += ["--ro-bind", image, f"{cache}/images/{image.name}"]
    command = [
        *(*AS_ROOT, "bwrap", *mounts, "--chdir", SERVICE["WorkingDirectory"]),
        *("setpriv", f"--reuid={user}", f"--regid={sandbox_uid()}", "--clear-groups"),
        *("env", "-i", f"PATH={PATH}", f"USER={user}", "HOME=/nonexistent", *shlex.split(SERVICE["Environment"])),
        *("sh", "-c", 'echo $$; exec "$@"', "sh", *shlex.split(SERVICE["ExecStart"])),
    ]
    hand_over(tmp_path / "cache")

    async def start():
        """Returns a process that ends with the service's status, and the id of the service's main process."""
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        return process, int(await process.stdout.readline())

    return start


async def test_the_units_command_answers_across_a_restart(start_service, state, slack, model):
    @asynccontextmanager
    async def running():
        process, main_pid = await start_service()
        try:
            yield
        finally:
            if process.returncode is None:
                os.kill(main_pid, signal.SIGTERM)
            status = await process.wait()
        assert status == 0

    write_settings(state, variables_for(slack, model))
    hand_over(state)
    await answers_across_a_restart(running, slack, model)
    assert (state / "sandboxes").is_dir()


async def test_a_wrong_setting_ends_it_with_the_status_that_prevents_a_restart(start_service, state, capfd):
    write_settings(state, {"PORT": "eighty"})
    hand_over(state)
    process, _ = await start_service()
    assert await process.wait() == int(SERVICE["RestartPreventExitStatus"])
    assert "PORT should be" in capfd.readouterr().err
