"""Calls to a Docker engine that concern no one sandbox: connecting, expected errors, and getting an image."""

import hashlib
import io
import tarfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import aiohttp
import structlog
from aiodocker import Docker, DockerError

from core.errors import SandboxError
from sandboxes.guest import guest_file

log = structlog.get_logger()

_UNREACHABLE = 900  # aiodocker gives this status when the engine does not answer.


@asynccontextmanager
async def open_engine(host: str | None, why_not_local: str) -> AsyncIterator[Docker]:
    """Yields a client, and turns its errors into `SandboxError`."""

    def unreachable(cause: object) -> SandboxError:
        fix = "Start it, let this user use it, or set DOCKER_HOST."
        return SandboxError(f"{why_not_local} Docker can't be reached ({cause}). {fix}".lstrip())

    try:
        async with Docker(host) as docker:
            yield docker
    except DockerError as error:
        if error.status == _UNREACHABLE:
            raise unreachable(error.message) from None
        raise SandboxError(f"Docker refused: {error.message}") from None
    except (ValueError, aiohttp.ClientError) as error:
        raise unreachable(error) from None


@contextmanager
def suppress_status(*statuses: int) -> Iterator[None]:
    """Works like `contextlib.suppress`, for the engine's errors with these HTTP statuses."""
    try:
        yield
    except DockerError as error:
        if error.status not in statuses:
            raise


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
    try:
        if build:
            steps = await docker.images.build(fileobj=_build_context(), encoding="identity", tag=image, forcerm=True)
        else:
            has_tag = ":" in image.rpartition("/")[2]
            steps = await docker.images.pull(image, tag=None if has_tag else "latest")
        problem = next((step["error"] for step in steps if "error" in step), None)
    except DockerError as error:
        problem = error.message
    if problem:
        raise SandboxError(f"Docker could not get the image {image}: {problem}. Check `image` in shellhand.toml.")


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
