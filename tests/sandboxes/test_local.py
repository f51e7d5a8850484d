import re
import shutil
import subprocess
from contextlib import suppress

import pytest

from core.errors import SandboxError
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.providers.base import ProviderContext
from sandboxes.providers.local import bubblewrap
from sandboxes.providers.local.image import RECIPE, image_path
from sandboxes.providers.local.rootfs import RootFileSystem
from tests.support import free_port, until


def pem_block(kind, text):
    return f"-----BEGIN {kind}-----\n{text}\n-----END {kind}-----\n"


async def test_a_sandbox_is_kept_apart_from_its_host(open_sandbox, image, tmp_path):
    hands = open_sandbox('sandbox = "local"\ncpus = 0.5')
    await hands.output("touch /etc/marker")
    [marker] = tmp_path.glob("home/sandboxes/*/*/etc/marker")
    assert marker.stat().st_uid != 0
    assert not (image / "etc/marker").exists()
    assert "not permitted" in (await hands.run("unshare --user true")).output
    assert await hands.output("nproc") == "1\n"


async def test_it_gets_the_hosts_certificates_and_no_key_among_them(open_sandbox, tmp_path, monkeypatch):
    first, second = (pem_block("CERTIFICATE", text) for text in ("AAAA", "BBBB"))
    (tmp_path / "bundle.pem").write_text(f"# A comment\n{first}{pem_block('PRIVATE KEY', 'CCCC')}{second}")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "bundle.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    hands = open_sandbox()
    own_ca = (await hands.output("cat $SSL_CERT_FILE")).removeprefix(first + second)
    assert re.findall("BEGIN [A-Z ]+", own_ca) == ["BEGIN CERTIFICATE"]


@pytest.fixture
def small_image(image, variables, tmp_path, monkeypatch):
    """Makes sandboxes start from an image that is quick to copy. They borrow the real image's /usr."""
    small = tmp_path / "cache/images" / image.name
    small.mkdir(parents=True)
    subprocess.run(
        ["cp", "-a", *(path for path in image.iterdir() if path.name not in ("usr", "var")), small], check=True
    )
    bubblewrap.hand_over(small)
    variables["SHELLHAND_CACHE"] = str(tmp_path / "cache")
    prepare = RootFileSystem.prepare

    def prepare_and_borrow(self, launch):
        return [*prepare(self, launch), "--ro-bind", launch.folder(image / "usr"), "/usr"]

    monkeypatch.setattr(RootFileSystem, "prepare", prepare_and_borrow)
    return small


async def test_it_works_from_a_copy_where_overlays_do_not(open_sandbox, small_image, monkeypatch, tmp_path):
    monkeypatch.setattr(bubblewrap, "can_overlay", lambda *_: False)
    await open_sandbox().output("touch /made-inside")
    assert len(list(tmp_path.glob("home/sandboxes/*/copy/made-inside"))) == 1
    assert not (small_image / "made-inside").exists()


async def test_a_copy_needs_no_image_any_more(open_sandbox, small_image, variables, monkeypatch):
    variables["SHELLHAND_DEBIAN_MIRROR"] = f"http://127.0.0.1:{free_port()}/debian"
    monkeypatch.setattr(bubblewrap, "can_overlay", lambda *_: False)
    hands = open_sandbox('sandbox = "local"')
    await hands.output("touch kept")
    assert await hands.sandbox.stop_if_idle()
    shutil.rmtree(small_image)
    assert await hands.output("ls") == "kept\n"


async def test_the_earlier_image_serves_while_the_new_one_cannot_be_built(
    open_sandbox, small_image, monkeypatch, tmp_path
):
    monkeypatch.setattr("sandboxes.providers.local.image.RECIPE", RECIPE + 1)
    monkeypatch.setattr("sandboxes.providers.local.image.can_be_built", lambda: False)
    assert await open_sandbox().output("hostname") == "sandbox\n"
    [record] = tmp_path.glob("home/sandboxes/*/recipe")
    assert record.read_text() == str(RECIPE)


@pytest.mark.parametrize(
    ("bwrap", "fix"),
    [(None, "apt-get install bubblewrap"), ("/bin/false", "Allow unprivileged user namespaces")],
)
async def test_with_no_isolation_nothing_runs_and_the_fix_is_named(open_sandbox, monkeypatch, tmp_path, bwrap, fix):
    bubblewrap.check_isolation.cache_clear()
    monkeypatch.setattr(shutil, "which", lambda _: bwrap)
    with pytest.raises(SandboxError, match=f"{fix}.* Docker can't be reached"):
        await open_sandbox().run(f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("layer", ["work", "upper"])
async def test_a_first_start_that_was_cut_short_leaves_a_sandbox_that_can_be_written(open_sandbox, monkeypatch, layer):
    def die_at_that_layer(path):
        if path.stem == layer:
            raise OSError("cut short")
        hand_over(path)

    hand_over = bubblewrap.hand_over
    with monkeypatch.context() as patch, suppress(SandboxError):  # Where overlays don't work, there is no such step.
        patch.setattr(bubblewrap, "hand_over", die_at_that_layer)
        await open_sandbox().run("true")
    assert await open_sandbox().output("touch ~/file /file; stat -c %U /") == "root\n"


async def test_an_unused_connection_lapses_and_nothing_else_does(open_sandbox, monkeypatch):
    monkeypatch.setattr("sandboxes.providers.local.provider._LINGER_SECONDS", 0.3)
    hands = open_sandbox()
    await hands.keys(r"answer=42\n")
    first = await hands.output("pgrep -o sshd; sleep 0.7")
    await until(lambda: not hands.sandbox._connection._link.is_open)
    assert await hands.output("pgrep -o sshd") != first
    assert "is 42" in (await hands.keys(r"echo is $answer\n")).output


async def test_a_sandbox_keeps_its_image_until_a_reset(open_sandbox, image, variables, tmp_path, monkeypatch):
    images = tmp_path / "cache/images"
    images.mkdir(parents=True)
    (images / image.name).symlink_to(image)
    variables["SHELLHAND_CACHE"] = str(images.parent)
    hands = open_sandbox('sandbox = "local"')
    await hands.output("touch kept")

    def build_the_next(*_, **__):
        raise SandboxError("the next image was asked for")

    monkeypatch.setattr("sandboxes.providers.local.image.RECIPE", RECIPE + 1)
    monkeypatch.setattr("sandboxes.providers.local.image.ensure_image", build_the_next)
    assert await hands.sandbox.stop_if_idle()
    assert await hands.output("ls") == "kept\n"

    assert await hands.sandbox.stop_if_idle()
    [record] = tmp_path.glob("home/sandboxes/*/recipe")
    record.unlink()  # Older releases kept no record, and had the first recipe.
    (images / image.name).rename(image_path(Settings.parse(variables), 1))
    assert await hands.output("ls") == "kept\n"

    await hands.sandbox.reset()
    with pytest.raises(SandboxError, match="the next image"):
        await hands.run("ls")


def test_the_watchdogs_limits_keep_their_exact_text(variables):
    """Docker would remake every stopped container of an earlier release if the order or the spacing changed."""
    channels = Channels.parse("[defaults]\nidle_seconds = 90\ndisk_mb = 5000\nmax_processes = 400\nmemory_mb = 2048")
    site = ProviderContext("console:test", channels, Settings.parse(variables), print)
    assert site.watchdog_limits == '{"memory_mb":2048,"max_processes":400,"disk_mb":5000,"idle_seconds":90}'


async def test_an_enter_that_has_its_receipt_is_pressed_although_the_connection_ends(open_sandbox, on_local):
    hands = open_sandbox(on_local)
    cut_after_the_receipt = """#!/bin/bash
        if compgen -G ~/.local/state/shellhand/'*/tasks/*/*-enter' >/dev/null && mkdir ~/cut 2>/dev/null; then
          server=$(ps -o ppid= $PPID); kill -9 $server; while [ -e /proc/${server// }/fd/0 ]; do sleep 0.01; done
        fi
        exec /usr/bin/tmux "$@"
    """
    await hands.sandbox.write_file("/usr/local/bin/tmux", cut_after_the_receipt.encode())
    await hands.output("chmod +x /usr/local/bin/tmux")
    await hands.keys(r"echo line >> n.txt\n")
    assert await hands.output("test -d cut && cat n.txt") == "line\n"
