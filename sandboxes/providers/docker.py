"""A Docker container for each channel, with a volume for its home."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import aiohttp
from aiodocker import Docker, DockerError
from aiodocker.containers import DockerContainer
from aiodocker.stream import Stream

from core.errors import SandboxError
from sandboxes.providers.base import ProviderContext
from sandboxes.providers.container import (
    CAPABILITIES,
    CHANNEL_LABEL,
    HOME,
    IMAGE_ADVICE,
    IMAGE_LABEL,
    OWNER_LABEL,
    ContainerProvider,
    Exec,
)
from sandboxes.providers.docker_api import open_engine, suppress_status
from sandboxes.providers.docker_image import default_image, ensure_image, inspect_image
from sandboxes.providers.polling import poll_until

_CREATION_SECONDS = 120
_CPU_PERIOD_MICROSECONDS = 100_000
_SPENT_TAG = "spent"  # A snapshot with this tag is kept only as the base of its container.
_CGROUP_ADVICE = "A rootless engine needs cgroup v2, and `Delegate=cpu memory pids` in systemd's user@.service."


class DockerProvider(ContainerProvider):
    name = "docker"
    unit = "container"

    def __init__(self, context: ProviderContext, why_not_local: str) -> None:
        """`why_not_local` is empty unless `sandbox = "auto"` has fallen back on Docker."""
        super().__init__(context)
        self._why_not_local = why_not_local

    async def is_running(self) -> bool:
        async with self._engine() as docker:
            details = await self._inspect(docker)
        return bool(details and details["State"]["Running"])

    async def stop(self) -> None:
        async with self._engine() as docker:
            with suppress_status(404, 304):  # It is gone, or has stopped already.
                await self._container(docker).stop(t=0)

    async def remove(self) -> None:
        async with self._engine() as docker:
            with suppress_status(404):
                await self._container(docker).delete(force=True, v=True)
            for image in (self._snapshot, f"{self._snapshot}:{_SPENT_TAG}"):
                with suppress_status(404):
                    await docker.images.delete(image)
            with suppress_status(404):
                volume = await docker.volumes.get(self._container_name)
                await volume.delete()

    async def disk_use(self) -> int | None:
        async with self._engine() as docker:
            usage = await docker._query_json("system/df", params={"verbose": "1"})  # aiodocker has no method for it.
        try:
            return _size_of(self._container_name, usage)
        except (KeyError, TypeError):
            return None

    async def list_sandboxes(self) -> dict[str, bool]:
        ours = {"label": [f"{OWNER_LABEL}={self._owner}"]}
        async with self._engine() as docker:
            volumes = (await docker.volumes.list(filters=ours))["Volumes"] or ()
            running_containers = await docker.containers.list(filters=json.dumps(ours))
        channels = [volume["Labels"][CHANNEL_LABEL] for volume in volumes]
        running = {container["Labels"][CHANNEL_LABEL] for container in running_containers}
        return {channel: channel in running for channel in channels}

    async def _start(self) -> None:
        async with self._engine() as docker:
            details = await self._inspect(docker)
            if details and details["State"]["Running"]:
                return
            if not details or details["State"]["Status"] == "created":
                await self._make_new(docker, unstarted=details)
            else:
                self._report_if_image_differs(_original_image(details))
                if self._has_other_limits(details):
                    await self._remake_with_files(docker, details)
            try:
                await self._container(docker).start()
            except DockerError as error:
                advice = _CGROUP_ADVICE if "cgroup" in error.message else IMAGE_ADVICE
                raise SandboxError(f"The sandbox did not start: {error.message}. {advice}") from None
            await self._retire_snapshot(docker)

    @asynccontextmanager
    async def _exec(self, command: list[str]) -> AsyncIterator[Exec]:
        async with self._engine() as docker:
            program = await self._container(docker).exec(command, stdin=True, user="root")
            async with program.start(timeout=aiohttp.ClientTimeout()) as stream:
                yield Exec(stream.write_in, _read_output(stream))

    def _has_other_limits(self, details: dict[str, Any]) -> bool:
        """Returns whether the container was made with limits that differ from the channel's present ones."""
        watchdog_limits: str = details["Config"]["Entrypoint"][-1]
        cpu_quota: int = details["HostConfig"]["CpuQuota"]
        # An engine that can't limit the CPU stores 0, and would do so again.
        return watchdog_limits != self._context.watchdog_limits or cpu_quota not in (0, self._cpu_quota)

    async def _make_new(self, docker: Docker, unstarted: dict[str, Any] | None) -> None:
        """Makes the container from its image, or from the snapshot that a crash in `_remake_with_files` left."""
        snapshot = await inspect_image(docker, self._snapshot)
        configured_image = self._context.rules.image
        image = _original_image(snapshot) if snapshot else (configured_image or default_image())
        if unstarted and _original_image(unstarted) == image and not self._has_other_limits(unstarted):
            return  # Another process has just made the container.
        if not snapshot:
            await ensure_image(docker, image, build=not configured_image)
        if unstarted:
            with suppress_status(404, 409):
                await docker.containers.container(unstarted["Id"]).delete()
        await self._create(docker, self._config(image, base=self._snapshot if snapshot else image))

    async def _remake_with_files(self, docker: Docker, details: dict[str, Any]) -> None:
        """Replaces the container by one made from a snapshot of it, since its watchdog's limits can't be changed."""
        image = _original_image(details)
        container = docker.containers.container(details["Id"])
        with suppress_status(404, 409):  # Another process is doing the same.
            label = f"LABEL {IMAGE_LABEL}={image}"
            await container.commit(repository=self._snapshot, changes=[label], config={})  # Podman wants a body.
            await container.delete()
        config = self._config(image, base=self._snapshot)
        # An image may declare volumes of its own, which no snapshot holds.
        for mount in details["Mounts"]:
            if mount["Type"] == "volume" and mount["Destination"] != HOME:
                config["HostConfig"]["Mounts"].append(_volume_mount(mount["Name"], mount["Destination"]))
        await self._create(docker, config)

    async def _retire_snapshot(self, docker: Docker) -> None:
        """Keeps any later container from being made from the snapshot, which is out of date once this one runs."""
        with suppress_status(404):
            await docker.images.tag(self._snapshot, self._snapshot, tag=_SPENT_TAG)
            await docker.images.delete(self._snapshot)

    async def _create(self, docker: Docker, config: dict[str, Any]) -> None:
        async def try_to_create() -> bool:
            if await self._inspect(docker):
                return True
            try:
                await docker.containers.create(config, name=self._container_name)
            except DockerError as error:
                if error.status != 409 and "already in use" not in error.message:  # Podman's status is 500.
                    raise
                return False  # Another process has taken the name, and is not done yet.
            return True

        await docker.volumes.create({"Name": self._container_name, "Labels": self._labels})
        async with asyncio.timeout(_CREATION_SECONDS):
            await poll_until(try_to_create, every_seconds=0.1)
        details = await self._inspect(docker)
        if details and not details["HostConfig"]["CpuQuota"]:  # The watchdog still holds the other limits.
            self._context.report(f"this Docker engine can't enforce cpus. {_CGROUP_ADVICE}".removesuffix("."))

    def _config(self, image: str, base: str) -> dict[str, Any]:
        """Returns the container's configuration. `base` is the image itself, or a snapshot that began from it."""
        rules = self._context.rules
        variables = self._init_variables()
        if base == self._snapshot:  # No file was lost, so there is nothing to tell or to set up again.
            variables["SHELLHAND_LASTING"] = ""
        return {
            "Image": base,
            "Entrypoint": self._init_command(),
            "Cmd": [],
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "User": "root",
            "Hostname": "sandbox",
            "Labels": {**self._labels, IMAGE_LABEL: image},
            "HostConfig": {
                "NetworkMode": "none",
                "Mounts": [_volume_mount(self._container_name, HOME)],
                "CapDrop": ["ALL"],
                "CapAdd": CAPABILITIES,
                "SecurityOpt": ["no-new-privileges"],
                "Memory": rules.memory_mb * 2**20,
                "MemorySwap": rules.memory_mb * 2**20,
                # Unlike NanoCpus, these two may add up to more cores than the machine has.
                "CpuPeriod": _CPU_PERIOD_MICROSECONDS,
                "CpuQuota": self._cpu_quota,
                "PidsLimit": rules.max_processes,
                "OomScoreAdj": 500,
                "Init": False,
            },
        }

    @property
    def _labels(self) -> dict[str, str]:
        return {OWNER_LABEL: self._owner, CHANNEL_LABEL: self._context.channel}

    @property
    def _snapshot(self) -> str:
        """The name of the image that holds the container's files from before its limits last changed."""
        return f"{self._container_name}-files"

    @property
    def _cpu_quota(self) -> int:
        return int(self._context.rules.cpus * _CPU_PERIOD_MICROSECONDS)

    def _engine(self) -> AbstractAsyncContextManager[Docker]:
        return open_engine(self._context.settings.docker_host, self._why_not_local)

    def _container(self, docker: Docker) -> DockerContainer:
        return docker.containers.container(self._container_name)

    async def _inspect(self, docker: Docker) -> dict[str, Any] | None:
        with suppress_status(404):
            return await self._container(docker).show()
        return None


def _original_image(details: dict[str, Any]) -> str:
    """Returns the image that a container or a snapshot began from."""
    return str(details["Config"]["Labels"].get(IMAGE_LABEL) or details["Config"]["Image"])


def _size_of(name: str, usage: dict[str, Any]) -> int | None:
    """Adds up the container and the volume of that name. Version 1.52 of the API moved both lists."""
    if "VolumeUsage" in usage:
        containers = usage.get("ContainerUsage", {}).get("Items", ())
        volumes = usage["VolumeUsage"]["Items"]
    else:
        containers = usage["Containers"] or ()
        volumes = usage["Volumes"] or ()
    sizes = [container.get("SizeRw", 0) for container in containers if f"/{name}" in container["Names"]]
    sizes += [volume["UsageData"]["Size"] for volume in volumes if volume["Name"] == name]
    return None if -1 in sizes else sum(sizes)  # The engine gives -1 for what it could not measure.


def _volume_mount(volume: str, folder: str) -> dict[str, str]:
    return {"Type": "volume", "Source": volume, "Target": folder}


async def _read_output(stream: Stream) -> AsyncIterator[tuple[int, bytes]]:
    while message := await stream.read_out():
        yield message.stream, message.data
