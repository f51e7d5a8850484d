"""Packs a root file system into an archive that both Docker and containerd load."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.engines.enclosure import AS_ROOT, CACHE, PATH

# Under localhost, so that a pull by mistake stays on this machine.
IMAGE = "localhost/shellhand-test:1"
PAUSE = "localhost/shellhand-pause:1"
CONFIGS = {
    IMAGE: {"Env": [f"PATH={PATH}:/usr/games"], "Cmd": ["bash"]},
    # Ignoring SIGCHLD reaps orphans, which is all that a pod's first process has to do.
    PAUSE: {"Env": [f"PATH={PATH}"], "Entrypoint": ["env", "--ignore-signal=CHLD", "sleep", "infinity"]},
}


def archive_of(rootfs: Path) -> Path:
    """Returns the archive, which is cached until `rootfs` is rebuilt."""
    key = hashlib.sha256(repr((rootfs.resolve(), rootfs.stat().st_ctime_ns, CONFIGS)).encode()).hexdigest()[:12]
    archive = CACHE / "test-images" / f"{rootfs.name}.{key}.tar"
    if not archive.exists():
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
            _pack(rootfs, Path(scratch)).replace(archive)
        for stale in set(archive.parent.glob(f"{rootfs.name}.*.tar")) - {archive}:
            stale.unlink(missing_ok=True)
    return archive


def _pack(rootfs: Path, scratch: Path) -> Path:
    layer, archive = scratch / "layer.tar", scratch / "image.tar"
    with layer.open("w+b") as file:
        tar = [*AS_ROOT, "tar", "-C", rootfs, "--owner=0", "--group=0", "--numeric-owner", "-c", "."]
        subprocess.run(tar, stdout=file, check=True)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()

    common = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    documents: dict[str, object] = {}
    manifest = documents["manifest.json"] = []
    for number, (name, config) in enumerate(CONFIGS.items()):
        documents[f"{number}.json"] = {**common, "config": config}
        manifest.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": [layer.name]})

    with tarfile.open(archive, "w") as packed:
        packed.add(layer, layer.name)
        for name, document in documents.items():
            content = json.dumps(document).encode()
            member = tarfile.TarInfo(name)
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
    return archive
