"""Builds the bot's image as Compose does, on stand-ins for the images that come from a registry.

Building downloads packages, so `tests.prepare` does it, and the tests only load the archives.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandboxes.network.certificates import trusted_certificates
from sandboxes.network.mirrors import debian_sources
from tests.engines.docker import DockerEngine
from tests.engines.enclosure import AS_ROOT, CACHE, run
from tests.support import ROOT, shared_variables

BOT_IMAGE = "shellhand-serve"  # Compose names an image after its project and its service.
_STAND_INS = Path(__file__).with_name("stand_ins")
_MIRROR = shared_variables().get("SHELLHAND_DEBIAN_MIRROR")
_SOURCES = [
    *("bots", "core", "sandboxes", "constraints.txt", "pyproject.toml"),
    *(".dockerignore", "deploy/*Dockerfile", "deploy/compose.yaml"),
]
# The engine has no network of its own to build in, the checkout may have no .env, and bake needs the names.
_BUILD_OVERRIDE = """
services:
  serve: {build: {network: host, tags: [shellhand-serve]}, env_file: !reset []}
  worker: {build: {network: host, tags: [shellhand-worker]}, env_file: !reset []}
"""


def bot_archive():
    return _built("bot.tar")


def postgres_archive():
    return _built("postgres.tar")


def _built(name):
    archive = _folder() / name
    assert archive.exists(), "The images are missing or out of date. Run: python -m tests.prepare --all"
    return archive


def build_images():
    folder = _folder()
    if folder.exists():
        return
    print("Building the bot's image", file=sys.stderr)
    shutil.rmtree(folder.parent, ignore_errors=True)
    draft = folder.with_suffix(".part")
    draft.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as threads:
        scratch = Path(name)
        debian = threads.submit(_bootstrap_debian, scratch / "debian.tar")
        context = shutil.copytree(_STAND_INS, scratch / "context")
        (context / "certificates.pem").write_bytes(trusted_certificates())
        for program in ("python", "postgres"):
            shutil.copytree(CACHE / f"test-image-{program}", context / program, symlinks=True)
        with DockerEngine(None, scratch / "engine", own_network=False) as engine:
            engine.docker("import", debian.result(), "localhost/debian")
            postgres = threads.submit(_build_postgres, engine, context, draft / "postgres.tar")
            _build_bot(engine, context, draft / "bot.tar")
            postgres.result()
    draft.rename(folder)


def _folder():
    """Its name is a checksum of what the images are built from."""
    checksum = hashlib.sha256()
    options = ["-z", "--cached", "--others", "--exclude-per-directory=.gitignore"]
    listed = run("git", "-C", ROOT, "ls-files", *options, *_SOURCES, _STAND_INS, __file__)
    for name in sorted(listed.split("\0")):
        if (ROOT / name).is_file():
            checksum.update(name.encode() + (ROOT / name).read_bytes())
    return ROOT / ".venv/images" / checksum.hexdigest()[:12]


def _bootstrap_debian(archive):
    mirror = next(source.url for source in debian_sources(_MIRROR) if not source.release.endswith("-security"))
    options = ["--variant=minbase", "--dpkgopt=force-unsafe-io", '--aptopt=Acquire::Languages "none"']
    run(*AS_ROOT, "mmdebstrap", *options, "trixie", archive, f"deb {mirror} trixie main")
    return archive


def _build_postgres(engine, context, archive):
    engine.docker("build", "--network=none", f"--file={context}/postgres.Dockerfile", "--tag=postgres:17", context)
    engine.docker("save", f"--output={archive}", "postgres:17")


def _build_bot(engine, context, archive):
    options = [f"--file={context}/python.Dockerfile", f"--build-arg=PIP_INDEX_URL={_pip_index()}"]
    engine.docker("build", *options, "--tag=python:3.13-slim", context)
    (context / "override.yaml").write_text(_BUILD_OVERRIDE)
    (context / "variables").write_text("POSTGRES_PASSWORD=unused\nDOCKER_GID=0\n")
    files = [f"--env-file={context}/variables", f"--file={ROOT}/deploy/compose.yaml", f"--file={context}/override.yaml"]
    # `compose build` would call bake itself, but conda-forge's buildx does not tell it which version it is.
    resolved = engine.docker("compose", *files, "config")
    engine.docker(
        "buildx", "bake", "--file=-", "--load", "--allow=network.host", f"--allow=fs.read={ROOT}", stdin=resolved
    )
    engine.docker("save", f"--output={archive}", BOT_IMAGE, "shellhand-worker")


def _pip_index():
    setting = subprocess.run([sys.executable, "-m", "pip", "config", "get", "global.index-url"], capture_output=True)
    return os.environ.get("PIP_INDEX_URL") or setting.stdout.decode().strip()
