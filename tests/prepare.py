"""Fetches what the tests need, so that they send no traffic off this machine."""

import asyncio
import shutil
import subprocess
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
from tests.support import GAME_PACKAGES, shared_variables


def fetch_game():
    """In a sandbox, so that the packages are those that its image lacks."""
    if GAME_PACKAGES.exists():
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        settings = Settings.parse({**shared_variables(), "SHELLHAND_HOME": home})
        try:
            archive = asyncio.run(download(SandboxPool(settings, Channels.parse(""))))
        finally:
            shutil.rmtree(Path(home, "sandboxes/console-packages/egress"), ignore_errors=True)
    draft = GAME_PACKAGES.with_suffix(".part")
    draft.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "--no-same-owner"], input=archive, cwd=draft, check=True)
    draft.rename(GAME_PACKAGES)


async def download(pool):
    sandbox = pool.get("console:packages")
    script = """mkdir -p /debs/partial && cd /debs && apt-get update -qq &&
        apt-get install -qq --download-only -o Dir::Cache::archives=/debs nethack-console && tar -cf /debs.tar *.deb"""
    try:
        result = await sandbox.run(ActionId(TaskId("packages", 1), 1), script, 600)
        if result.status != 0:
            raise ShellhandError(f"nethack could not be fetched for the tests:\n{result.head}")
        return await sandbox.read_file("/debs.tar")
    finally:
        await pool.close()


if __name__ == "__main__":
    wiring = Wiring(Settings.parse(shared_variables()), Channels.parse(""))
    try:
        wiring.prepare_image()
        fetch_game()
        if "--model" in sys.argv:
            wiring.prepare_model()
    except ShellhandError as error:
        say(str(error))
        sys.exit(1)
