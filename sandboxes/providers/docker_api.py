"""Connecting to a Docker engine, and turning its errors into messages for people."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import aiohttp
from aiodocker import Docker, DockerError

from core.errors import SandboxError

_UNREACHABLE = 900  # aiodocker gives this status when the engine does not answer.
_GREETING_SECONDS = 30  # Docker Desktop may have to wake its virtual machine first.
_PERMISSION_FIX = "Add the bot's user to the socket's group (`sudo usermod -aG docker USER`), and log in again"
_GENERAL_FIX = "Install and start Docker, or set DOCKER_HOST to the socket of an engine, such as Podman's"


@asynccontextmanager
async def open_engine(host: str | None, why_not_local: str) -> AsyncIterator[Docker]:
    """Yields a client, and turns its errors into `SandboxError`."""

    def unreachable(cause: object, fix: str = _GENERAL_FIX) -> SandboxError:
        return SandboxError(f"{why_not_local} Docker can't be reached ({cause}). {fix}.{_other_engine(host)}".lstrip())

    try:
        docker = Docker(host)
    except AssertionError:  # This is how aiodocker says that it has found no engine.
        raise unreachable("there is no Docker socket, and DOCKER_HOST is not set") from None
    except (ValueError, OSError, ImportError, DockerError) as error:
        raise unreachable(error, "Check DOCKER_HOST, DOCKER_CERT_PATH and `docker context ls`") from None
    try:
        async with docker:
            if problem := await _greet(docker):
                raise unreachable(problem, "Restart it, or check DOCKER_HOST")
            yield docker
    except DockerError as error:
        if error.status != _UNREACHABLE:
            raise SandboxError(f"Docker refused: {error.message}") from None
        is_forbidden = "Permission denied" in error.message
        raise unreachable(error.message, _PERMISSION_FIX if is_forbidden else _GENERAL_FIX) from None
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


async def _greet(docker: Docker) -> str | None:
    """Agrees on the API's version, and returns what is wrong if that fails. The client would wait for ever."""
    try:
        async with asyncio.timeout(_GREETING_SECONDS):
            await docker._check_version()
    except TimeoutError:
        return f"it gave no answer in {_GREETING_SECONDS} seconds"
    except (KeyError, TypeError):
        return "what answers there is not Docker"
    return None


def _other_engine(host: str | None) -> str:
    """Returns a sentence on an engine whose socket is where Docker's client does not look, or ""."""
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    engines = {
        runtime / "docker.sock": "Rootless Docker",
        runtime / "podman/podman.sock": "Podman",
        Path("/run/podman/podman.sock"): "Podman",
    }
    for socket, name in engines.items():
        if os.access(socket, os.W_OK) and host != f"unix://{socket}":
            return f" {name} is here: to use it, set DOCKER_HOST=unix://{socket}"
    return ""
