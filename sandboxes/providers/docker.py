"""A Docker container for each channel, with a volume for its home."""

import asyncio
import hashlib
import io
import json
import tarfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import structlog
from aiodocker import Docker, DockerError
from aiodocker.stream import Stream

from core.errors import SandboxError
from sandboxes.guest import guest_file
from sandboxes.providers.container import (
    CAPABILITIES,
    CHANNEL_LABEL,
    HOME,
    IMAGE_LABEL,
    NEEDS,
    OWNER_LABEL,
    ContainerProvider,
    Exec,
)

log = structlog.get_logger()

_CREATION_SECONDS = 120
_SPENT = "spent"  # The tag of a snapshot that is kept only as the base of its container.
_UNREACHABLE = 900  # aiodocker's status for an engine that does not answer.


class DockerProvider(ContainerProvider):
    name, unit = "docker", "container"
    why_not_local = ""  # Where `auto` has fallen back on Docker.

    async def is_running(self) -> bool:
        async with self._engine() as docker:
            return bool((found := await self._inspect(docker)) and found["State"]["Running"])

    async def stop(self) -> None:
        async with self._engine() as docker, _unless(404, 304):
            await docker.containers.container(self._container_name).stop(t=0)

    async def remove(self) -> None:
        async with self._engine() as docker:
            async with _unless(404):
                await docker.containers.container(self._container_name).delete(force=True, v=True)
            for image in (self._snapshot, f"{self._snapshot}:{_SPENT}"):
                async with _unless(404):
                    await docker.images.delete(image)
            async with _unless(404):
                await (await docker.volumes.get(self._container_name)).delete()

    async def disk_use(self) -> int:
        async with self._engine() as docker:
            usage = await docker._query_json("system/df")  # aiodocker has no method for it.
        name = self._container_name
        layer = sum(each.get("SizeRw", 0) for each in usage["Containers"] or () if f"/{name}" in each["Names"])
        return int(layer + sum(each["UsageData"]["Size"] for each in usage["Volumes"] or () if each["Name"] == name))

    async def siblings(self) -> dict[str, bool]:
        ours = {"label": [f"{OWNER_LABEL}={self._owner}"]}
        async with self._engine() as docker:
            volumes = (await docker.volumes.list(filters=ours))["Volumes"] or ()
            running = {each["Labels"][CHANNEL_LABEL] for each in await docker.containers.list(filters=json.dumps(ours))}
        return {channel: channel in running for channel in (volume["Labels"][CHANNEL_LABEL] for volume in volumes)}

    async def _start(self) -> None:
        async with self._engine() as docker:
            found = await self._inspect(docker)
            if found and found["State"]["Running"]:
                return
            if not found or found["State"]["Status"] == "created":
                await self._make_anew(docker, found)
            else:
                self._mention_waiting_image(_image_of(found))
                if self._has_other_limits(found):
                    await self._make_with_its_files(docker, found)
            try:
                await docker.containers.container(self._container_name).start()
            except DockerError as error:
                raise SandboxError(f"The sandbox did not start: {error.message}. {NEEDS}") from None
            await self._retire_snapshot(docker)

    async def _retire_snapshot(self, docker: Docker) -> None:
        """The container's files move on from it, so no later container may be made from it."""
        async with _unless(404):
            await docker.images.tag(self._snapshot, self._snapshot, tag=_SPENT)
            await docker.images.delete(self._snapshot)

    def _has_other_limits(self, found: dict[str, Any]) -> bool:
        cpus = found["HostConfig"]["CpuQuota"]
        return bool(found["Config"]["Entrypoint"][-1] != self._site.limits or cpus != self._cpu_quota)

    async def _make_anew(self, docker: Docker, unstarted: dict[str, Any] | None) -> None:
        """From the snapshot if there is one, as after a crash in `_make_with_its_files`."""
        snapshot = await self._inspect_snapshot(docker)
        image = _image_of(snapshot) if snapshot else self._site.rules.image or _own_image()
        if unstarted and _image_of(unstarted) == image and not self._has_other_limits(unstarted):
            return  # Another process has just made it.
        if not snapshot:
            await self._fetch_image(docker, image)
        if unstarted:
            async with _unless(404, 409):
                await docker.containers.container(unstarted["Id"]).delete()
        await self._create(docker, self._recipe(image, base=self._snapshot if snapshot else image))

    async def _make_with_its_files(self, docker: Docker, found: dict[str, Any]) -> None:
        """The warden's limits are a part of the container, so new ones take a new container, made from this one."""
        image, container = _image_of(found), docker.containers.container(found["Id"])
        async with _unless(404, 409):  # Another process is doing the same.
            await container.commit(repository=self._snapshot, changes=[f"LABEL {IMAGE_LABEL}={image}"])
            await container.delete()
        recipe = self._recipe(image, base=self._snapshot)
        # An image may declare volumes of its own, which no snapshot holds.
        others = [each for each in found["Mounts"] if each["Type"] == "volume" and each["Destination"] != HOME]
        recipe["HostConfig"]["Mounts"] += [
            {"Type": "volume", "Source": each["Name"], "Target": each["Destination"]} for each in others
        ]
        await self._create(docker, recipe)

    async def _inspect_snapshot(self, docker: Docker) -> dict[str, Any] | None:
        async with _unless(404):
            return dict(await docker.images.inspect(self._snapshot))
        return None

    async def _create(self, docker: Docker, recipe: dict[str, Any]) -> None:
        await docker.volumes.create({"Name": self._container_name, "Labels": self._labels})
        async with asyncio.timeout(_CREATION_SECONDS):
            while not await self._inspect(docker):
                async with _unless(409):  # Another process has taken the name, and is not done yet.
                    await docker.containers.create(recipe, name=self._container_name)
                    return
                await asyncio.sleep(0.1)

    @property
    def _labels(self) -> dict[str, str]:
        return {OWNER_LABEL: self._owner, CHANNEL_LABEL: self._site.channel}

    @property
    def _snapshot(self) -> str:
        """The name of the image that holds its files from before its limits were last changed."""
        return f"{self._container_name}-files"

    @property
    def _cpu_quota(self) -> int:
        return int(self._site.rules.cpus * 100_000)

    def _recipe(self, image: str, base: str) -> dict[str, Any]:
        rules, (command, variables) = self._site.rules, self._first_process
        if base == self._snapshot:  # Nothing was lost, so there is nothing to tell or to set up again.
            variables["SHELLHAND_LASTING"] = ""
        return {
            "Image": base,
            "Entrypoint": command,
            "Cmd": [],
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "User": "root",
            "Hostname": "sandbox",
            "Labels": {**self._labels, IMAGE_LABEL: image},
            "HostConfig": {
                "NetworkMode": "none",
                "Mounts": [{"Type": "volume", "Source": self._container_name, "Target": HOME}],
                "CapDrop": ["ALL"],
                "CapAdd": CAPABILITIES,
                "SecurityOpt": ["no-new-privileges"],
                "Memory": rules.memory_mb * 2**20,
                "MemorySwap": rules.memory_mb * 2**20,
                "CpuPeriod": 100_000,  # Unlike NanoCpus, these may add up to more cores than the machine has.
                "CpuQuota": self._cpu_quota,
                "PidsLimit": rules.max_processes,
                "OomScoreAdj": 500,
                "Init": False,
            },
        }

    async def _fetch_image(self, docker: Docker, image: str) -> None:
        async with _unless(404):
            await docker.images.inspect(image)
            return
        log.warning("fetching the sandbox's image, which may take minutes", image=image)
        try:
            if self._site.rules.image:
                has_tag = ":" in image.rpartition("/")[2]
                steps = await docker.images.pull(image, tag=None if has_tag else "latest")
            else:
                steps = await docker.images.build(
                    fileobj=_build_context(), encoding="identity", tag=image, forcerm=True
                )
            problem = next((step["error"] for step in steps if "error" in step), None)
        except DockerError as error:
            problem = error.message
        if problem:
            raise SandboxError(f"Docker could not get the image {image}: {problem}. Check `image` in shellhand.toml.")

    @asynccontextmanager
    async def _exec(self, command: list[str]) -> AsyncIterator[Exec]:
        async with self._engine() as docker:
            created = await docker.containers.container(self._container_name).exec(command, stdin=True, user="root")
            async with created.start(timeout=aiohttp.ClientTimeout()) as stream:
                yield Exec(stream.write_in, _pieces(stream))

    async def _inspect(self, docker: Docker) -> dict[str, Any] | None:
        async with _unless(404):
            return await docker.containers.container(self._container_name).show()
        return None

    @asynccontextmanager
    async def _engine(self) -> AsyncIterator[Docker]:
        try:
            async with Docker(self._site.settings.docker_host) as docker:
                yield docker
        except (DockerError, ValueError, aiohttp.ClientError) as error:
            if isinstance(error, DockerError) and error.status != _UNREACHABLE:
                raise SandboxError(f"Docker refused: {error.message}") from None
            cause = error.message if isinstance(error, DockerError) else error
            fix = "Start it, let this user use it, or set DOCKER_HOST."
            raise SandboxError(f"{self.why_not_local} Docker can't be reached ({cause}). {fix}".lstrip()) from None


@asynccontextmanager
async def _unless(*statuses: int) -> AsyncIterator[None]:
    try:
        yield
    except DockerError as error:
        if error.status not in statuses:
            raise


def _own_image() -> str:
    return f"shellhand-sandbox:{hashlib.sha256(guest_file('Dockerfile')).hexdigest()[:12]}"


def _image_of(found: dict[str, Any]) -> str:
    """The one that a container or a snapshot began from."""
    return str(found["Config"]["Labels"].get(IMAGE_LABEL) or found["Config"]["Image"])


async def _pieces(stream: Stream) -> AsyncIterator[tuple[int, bytes]]:
    while message := await stream.read_out():
        yield message.stream, message.data


def _build_context() -> io.BytesIO:
    context, entry = io.BytesIO(), tarfile.TarInfo("Dockerfile")
    entry.size = len(dockerfile := guest_file("Dockerfile"))
    with tarfile.open(fileobj=context, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(dockerfile))
    context.seek(0)
    return context
