"""Ubuntu's limits on user namespaces, imitated by a `bwrap` that gives no capability, or fails as it does there."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from core.errors import SandboxError
from core.settings.channel_settings import ChannelSettings
from core.settings.environment import Settings
from sandboxes.providers.local import bubblewrap
from sandboxes.providers.local.image import RECIPE
from sandboxes.providers.registry import startup_warnings

WITHOUT_CAPABILITIES = f"""
kept=()
while (($#)); do if [[ $1 == --cap-add ]]; then shift; else kept+=("$1"); fi; shift; done
exec {shutil.which("bwrap")} --cap-drop ALL "${{kept[@]}}"
"""


@pytest.fixture
def replace_bwrap(monkeypatch):
    """Returns the path of the replacement. It is not under /tmp, which root covers before it starts a sandbox."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:

        def replace(script):
            path = Path(folder, "bwrap")
            path.write_text(f"#!/bin/bash\n{script}")
            path.chmod(0o755)
            path.parent.chmod(0o755)
            monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
            return path

        bubblewrap.check_isolation.cache_clear()
        yield replace
        bubblewrap.check_isolation.cache_clear()


async def test_a_sandbox_needs_no_capability(replace_bwrap, open_sandbox):
    replace_bwrap(WITHOUT_CAPABILITIES)
    hands = open_sandbox()
    assert await hands.output("grep CapEff /proc/self/status | cut -f2") == "0000000000000000\n"
    assert "is 42" in (await hands.keys(r"echo is $((6 * 7))\n")).output
    assert await hands.output("sudo -u games id -un") == "games\n"
    assert "not permitted" in (await hands.run("chroot / true")).output


def test_what_it_then_lacks_is_said_at_the_start(replace_bwrap, image, variables, monkeypatch, tmp_path):
    def warnings():
        return "".join(startup_warnings(ChannelSettings(), Settings.parse(variables), has_peers=False))

    monkeypatch.setattr(bubblewrap, "_UBUNTUS_PROFILE", tmp_path)
    assert warnings() == ""
    monkeypatch.setattr(bubblewrap, "_UBUNTUS_BWRAP", replace_bwrap(WITHOUT_CAPABILITIES))
    assert "port below 1024" in warnings()


async def test_a_sandbox_on_the_first_image_says_that_it_needs_one(replace_bwrap, open_sandbox, monkeypatch):
    replace_bwrap(WITHOUT_CAPABILITIES)
    monkeypatch.setattr("sandboxes.providers.local.rootfs._FIRST_RECIPE", RECIPE)
    with pytest.raises(SandboxError, match=r"older image.*Ubuntu.*!reset"):
        await open_sandbox().run("true")


@pytest.mark.parametrize(
    ("is_ubuntus_bwrap", "has_profile", "fix"),
    [
        (True, False, r"profile bwrap \S+ flags=\(unconfined\) { userns, }' \| sudo tee /etc/apparmor.d/bwrap && "),
        (True, True, r"`sudo apparmor_parser -r \S+/bwrap-userns-restrict`"),
        (False, True, "apt-get install bubblewrap` and put it first in PATH"),
    ],
)
async def test_the_fix_suits_the_release(
    replace_bwrap, open_sandbox, monkeypatch, tmp_path, is_ubuntus_bwrap, has_profile, fix
):
    bwrap = replace_bwrap("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    profile = tmp_path / "bwrap-userns-restrict"
    monkeypatch.setattr(bubblewrap, "_UBUNTUS_PROFILE", profile)
    if has_profile:
        profile.touch()
    if is_ubuntus_bwrap:
        monkeypatch.setattr(bubblewrap, "_UBUNTUS_BWRAP", bwrap)
    with pytest.raises(SandboxError, match=f"{fix}.* Docker can't be reached"):
        await open_sandbox().run("true")
