"""Fetches what the tests need, so that they send no traffic off this machine."""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from bots.app.wiring import Wiring
from bots.stderr import say
from core.errors import ShellhandError
from core.ports.sandbox import ActionId, TaskId
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.pool import SandboxPool
from tests.deploy.images import build_images
from tests.support import (
    GAME_PACKAGES,
    POSTGRES_PACKAGES,
    PSQL_PACKAGES,
    SHELL_PACKAGES,
    SYSTEMD_PACKAGES,
    shared_variables,
)


def fetch_packages(name, folder):
    """In a sandbox, so that the packages are those that its image lacks."""
    if folder.exists():
        return
    draft = folder.with_suffix(".part")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        settings = Settings.parse({**shared_variables(), "SHELLHAND_HOME": home})
        sandbox = Path(home, "sandboxes/console-packages")
        try:
            asyncio.run(download(SandboxPool(settings, Channels.parse("")), name))
        finally:
            shutil.rmtree(sandbox / "egress", ignore_errors=True)
        draft.mkdir(exist_ok=True)
        for package in sandbox.glob("*/debs/*.deb"):
            shutil.copy(package, draft)
    draft.rename(folder)


async def download(pool, name):
    sandbox = pool.get("console:packages")
    script = f"""mkdir -p /debs/partial && apt-get update -qq &&
        apt-get install -qq --download-only -o Dir::Cache::archives=/debs {name}"""
    try:
        result = await sandbox.run(ActionId(TaskId("packages", 1), 1), script, 600)
        if result.status != 0:
            raise ShellhandError(f"{name} could not be fetched for the tests:\n{result.head}")
    finally:
        await pool.close()


if __name__ == "__main__":
    wiring = Wiring(Settings.parse(shared_variables()), Channels.parse(""))
    try:
        wiring.prepare_image()
        fetch_packages("nethack-console", GAME_PACKAGES)
        if "--all" in sys.argv:
            fetch_packages("postgresql", POSTGRES_PACKAGES)
            fetch_packages("postgresql-client", PSQL_PACKAGES)
            fetch_packages("--no-install-recommends fish tcsh zsh", SHELL_PACKAGES)
            fetch_packages("systemd", SYSTEMD_PACKAGES)
            build_images()
            wiring.prepare_local_model()
    except ShellhandError as error:
        say(str(error))
        sys.exit(1)
