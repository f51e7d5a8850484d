import shutil
from contextlib import suppress

import pytest

from core.errors import SandboxError
from sandboxes.providers.local import bubblewrap
from sandboxes.providers.local.provider import LocalProvider
from tests.support import until


async def test_it_is_not_root_on_the_host_and_cannot_nest_namespaces(open_sandbox, tmp_path):
    hands = open_sandbox()
    await hands.output("touch /made-inside")
    [made] = tmp_path.glob("home/sandboxes/*/*/made-inside")
    assert made.stat().st_uid != 0
    assert "not permitted" in (await hands.run("unshare --user true")).output


async def test_it_works_from_a_copy_where_overlays_do_not(open_sandbox, monkeypatch, tmp_path):
    monkeypatch.setattr(bubblewrap, "can_overlay", lambda *_: False)
    await open_sandbox().output("touch /made-inside")
    [made] = tmp_path.glob("home/sandboxes/*/copy/made-inside")
    shutil.rmtree(made.parent)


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


async def test_the_image_is_left_as_it_was(open_sandbox, image):
    await open_sandbox().output("touch /etc/marker")
    assert not (image / "etc/marker").exists()


async def test_an_unused_connection_lapses_and_nothing_else_does(open_sandbox, monkeypatch):
    monkeypatch.setattr(LocalProvider, "linger_seconds", 0.3)
    hands = open_sandbox()
    await hands.keys(r"answer=42\n")
    first = await hands.output("pgrep -o sshd; sleep 0.7")
    await until(lambda: not hands.sandbox._connection._link.is_open)
    assert await hands.output("pgrep -o sshd") != first
    assert "is 42" in (await hands.keys(r"echo is $answer\n")).output


@pytest.mark.parametrize("has_record", [True, False])
async def test_a_sandbox_keeps_its_image_until_a_reset(
    open_sandbox, image, variables, tmp_path, monkeypatch, has_record
):
    images = tmp_path / "cache/images"
    images.mkdir(parents=True)
    (images / image.name).symlink_to(image)
    variables["SHELLHAND_CACHE"] = str(images.parent)
    hands = open_sandbox('sandbox = "local"')
    await hands.output("touch kept")
    assert await hands.sandbox.rest()
    if not has_record:
        next(tmp_path.glob("home/sandboxes/*/recipe")).unlink()

    def build_the_next(*_, **__):
        raise SandboxError("the next image was asked for")

    monkeypatch.setattr("sandboxes.providers.local.image.RECIPE", 2)
    monkeypatch.setattr("sandboxes.providers.local.image.ensure_image", build_the_next)
    assert await hands.output("ls") == "kept\n"
    await hands.sandbox.reset()
    with pytest.raises(SandboxError, match="the next image"):
        await hands.run("ls")


async def test_cpus_keeps_a_local_sandbox_to_whole_cores(open_sandbox):
    assert await open_sandbox('sandbox = "local"\ncpus = 0.5').output("nproc") == "1\n"
