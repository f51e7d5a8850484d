"""Gets a sandbox's image into a Docker engine."""

import hashlib
import io
import os
import tarfile
from typing import Any

import structlog
from aiodocker import Docker, DockerError

from core.errors import SandboxError
from sandboxes.guest import guest_file
from sandboxes.providers.docker_api import suppress_status

log = structlog.get_logger()


def default_image() -> str:
    """Returns the name of the image that deploy/Dockerfile builds. Any edit to that file changes the name."""
    dockerfile_hash = hashlib.sha256(guest_file("Dockerfile")).hexdigest()[:12]
    return f"shellhand-sandbox:{dockerfile_hash}"


async def inspect_image(docker: Docker, image: str) -> dict[str, Any] | None:
    with suppress_status(404):
        return dict(await docker.images.inspect(image))
    return None


async def ensure_image(docker: Docker, image: str, *, build: bool) -> None:
    """Pulls the image, or builds it from deploy/Dockerfile, unless the engine has it."""
    if await inspect_image(docker, image):
        return
    log.warning("fetching the sandbox's image, which may take minutes", image=image)
    proxies = _proxy_arguments()
    try:
        if build:
            steps = await docker.images.build(
                fileobj=_build_context(), encoding="identity", tag=image, forcerm=True, buildargs=proxies
            )
        else:
            has_tag = ":" in image.rpartition("/")[2]
            steps = await docker.images.pull(image, tag=None if has_tag else "latest")
        problem = next((step["error"] for step in steps if "error" in step), None)
    except DockerError as error:
        problem = error.message
    if problem:
        proxy_advice = " Behind a proxy, the engine needs proxy settings of its own." if proxies else ""
        raise SandboxError(
            f"Docker could not get the image {image}: {problem}. Check `image` in shellhand.toml.{proxy_advice}"
        )


def _proxy_arguments() -> dict[str, str]:
    """Returns the company's proxy as build arguments, which Docker keeps out of the image and its history."""
    proxy = os.environ.get("http_proxy") or os.environ.get("https_proxy")
    return {"http_proxy": proxy, "no_proxy": os.environ.get("no_proxy", "")} if proxy else {}


def _build_context() -> io.BytesIO:
    """Returns a tar archive that holds only the Dockerfile."""
    dockerfile = guest_file("Dockerfile")
    entry = tarfile.TarInfo("Dockerfile")
    entry.size = len(dockerfile)
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(dockerfile))
    context.seek(0)
    return context
