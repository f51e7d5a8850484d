"""A pod and a volume claim for each channel. A stop deletes the pod, and the claim keeps the channel's work."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from kubernetes_asyncio import client

from core.errors import SandboxError
from sandboxes.providers.container import (
    CHANNEL_LABEL,
    HOME,
    IMAGE_LABEL,
    OWNER_LABEL,
    STDOUT,
    ContainerProvider,
    Exec,
)
from sandboxes.providers.kubernetes_api import ExecClient, RestClient, none_on_status, open_cluster
from sandboxes.providers.pod import KEPT_BESIDE_HOME, pod_spec
from sandboxes.providers.pod_status import ImageError, is_overlooked, is_unbound, is_up, start_failure
from sandboxes.providers.polling import poll_until

_DELETION_SECONDS = 120
_BINDING_SECONDS = 10
_POLL_SECONDS = 0.2
_NAME_LABEL = "shellhand/sandbox"
_NOT_ISOLATED = (
    "Nothing runs in the sandbox's pod, since it can reach the cluster directly: the cluster's network plugin ignores "
    "NetworkPolicy. Turn that on, or accept the pod's own network with accept_pod_network = true in shellhand.toml."
)


class KubernetesProvider(ContainerProvider):
    name = "kubernetes"
    unit = "pod"
    persistent_folders: tuple[str, ...] = (HOME, *KEPT_BESIDE_HOME)
    _isolated_pod_uid: str | None = None  # This pod was the last that was found to have no network of its own.

    async def is_running(self) -> bool:
        async with self._cluster() as (api, namespace):
            return is_up(await self._read_pod(api, namespace))

    async def stop(self) -> None:
        async with self._cluster() as (api, namespace):
            await self._delete_pod(api, namespace)

    async def remove(self) -> None:
        async with self._cluster() as (api, namespace):
            await self._delete_pod(api, namespace)
            networking = client.NetworkingV1Api(api.api_client)
            await none_on_status(404, networking.delete_namespaced_network_policy(self._container_name, namespace))
            await self._delete_claim(api, namespace)

    async def disk_use(self) -> None:
        """Returns None, since the API does not say how full a claim is."""

    async def list_sandboxes(self) -> dict[str, bool]:
        ours = f"{OWNER_LABEL}={self._owner}"
        async with self._cluster() as (api, namespace):
            claims = await api.list_namespaced_persistent_volume_claim(namespace, label_selector=ours)
            pods = await api.list_namespaced_pod(namespace, label_selector=ours)
        running = {pod.metadata.name for pod in pods.items if is_up(pod)}
        return {claim.metadata.annotations[CHANNEL_LABEL]: claim.metadata.name in running for claim in claims.items}

    async def _start(self) -> None:
        async with self._cluster() as (api, namespace):
            pod = await self._read_pod(api, namespace)
            if not is_up(pod):
                pod = await self._start_pod(api, namespace, old_pod=pod)
        if not self._context.rules.accept_pod_network and pod.metadata.uid != self._isolated_pod_uid:
            await self._check_network_isolation()
            self._isolated_pod_uid = pod.metadata.uid

    @asynccontextmanager
    async def _exec(self, command: list[str]) -> AsyncIterator[Exec]:
        async with open_cluster(self._context.settings.kubeconfig, ExecClient) as (api, namespace):
            options = {"stdin": True, "stdout": True, "stderr": True, "_preload_content": False}
            connecting = await api.connect_get_namespaced_pod_exec(
                self._container_name, namespace, command=command, **options
            )
            async with connecting as websocket:
                # The first byte of each message is the number of its stream.
                output = ((message.data[0], message.data[1:]) async for message in websocket if message.data)
                yield Exec(lambda data: websocket.send_bytes(b"\0" + data), output)

    async def _start_pod(self, api: Any, namespace: str, old_pod: Any) -> Any:
        """Starts a pod on the image that the claim names, or on the configured image if that fails or is unknown."""
        if old_pod and (old_pod.status.phase != "Pending" or old_pod.metadata.deletion_timestamp):
            await self._delete_pod(api, namespace)  # The old pod stopped when idle, or was evicted.
        configured = self._context.rules.image or ""
        claim = await self._read_claim(api, namespace)
        if is_unbound(claim) and self._context.rules.storage_class not in (None, claim.spec.storage_class_name):
            await self._delete_claim(api, namespace)  # It holds no files yet, and its class can't be changed.
            claim = None
        image = claim.metadata.annotations.get(IMAGE_LABEL, configured) if claim else configured
        try:
            pod = await self._bring_up(api, namespace, image)
        except ImageError:
            if not claim:  # The claim that was just made is empty, and would hold the sandbox to the bad image.
                await self._delete_claim(api, namespace)
            if image == configured:
                raise
            self._context.report(f"the sandbox's image, {image}, can't be used any more, so it now has {configured}")
            return await self._bring_up(api, namespace, configured)
        if claim and IMAGE_LABEL not in claim.metadata.annotations:  # An older release made this claim.
            patch = {"metadata": {"annotations": {IMAGE_LABEL: image}}}
            await none_on_status(
                403, api.patch_namespaced_persistent_volume_claim(self._container_name, namespace, patch)
            )
        self._report_if_image_differs(image)
        return pod

    async def _bring_up(self, api: Any, namespace: str, image: str) -> Any:
        """Creates the pod whenever it is missing, and returns it once it is running."""
        began_at = created_at = time.monotonic()
        while True:
            pod = await self._read_pod(api, namespace)
            if is_up(pod):
                return pod
            claim = await self._read_claim(api, namespace)
            if failure := start_failure(pod, claim, seconds_waited=time.monotonic() - began_at):
                await self._delete_pod(api, namespace)  # The next try then uses the settings as they are by then.
                if is_unbound(claim):
                    await self._delete_claim(api, namespace)
                raise failure
            if not pod:
                await self._create(api, namespace, image)
                created_at = time.monotonic()
            elif time.monotonic() > created_at + _BINDING_SECONDS and is_overlooked(pod, claim):
                await self._delete_pod(api, namespace)
            await asyncio.sleep(_POLL_SECONDS)

    async def _create(self, api: Any, namespace: str, image: str) -> None:
        """Creates whichever of the claim, the policy and the pod is missing."""
        networking = client.NetworkingV1Api(api.api_client)
        await none_on_status(409, api.create_namespaced_persistent_volume_claim(namespace, self._claim_manifest(image)))
        await none_on_status(409, networking.create_namespaced_network_policy(namespace, self._policy_manifest()))
        await none_on_status(409, api.create_namespaced_pod(namespace, self._pod_manifest(image)))

    async def _check_network_isolation(self) -> None:
        """Probes from inside the pod, since a cluster takes a NetworkPolicy whether or not it enforces it."""
        async with self._exec_script("network_probe.py") as probe:
            printed = [data async for stream, data in probe.output if stream == STDOUT]
        verdict = b"".join(printed).strip()
        if verdict == b"reached":
            raise SandboxError(_NOT_ISOLATED)
        if verdict != b"blocked":
            raise ConnectionError("the pod's network could not be checked")

    async def _read_pod(self, api: Any, namespace: str) -> Any:
        return await none_on_status(404, api.read_namespaced_pod(self._container_name, namespace))

    async def _read_claim(self, api: Any, namespace: str) -> Any:
        return await none_on_status(404, api.read_namespaced_persistent_volume_claim(self._container_name, namespace))

    async def _delete_claim(self, api: Any, namespace: str) -> None:
        async def is_gone() -> bool:
            claim = await self._read_claim(api, namespace)
            return not claim or not claim.metadata.deletion_timestamp

        await none_on_status(404, api.delete_namespaced_persistent_volume_claim(self._container_name, namespace))
        async with asyncio.timeout(_DELETION_SECONDS):
            await poll_until(is_gone, every_seconds=_POLL_SECONDS)

    async def _delete_pod(self, api: Any, namespace: str) -> None:
        """Deletes the pod, and waits until it is gone or another has taken its name."""
        deleted = await none_on_status(404, api.delete_namespaced_pod(self._container_name, namespace))
        if not deleted:
            return

        async def is_gone() -> bool:
            pod = await self._read_pod(api, namespace)
            return not pod or pod.metadata.uid != deleted.metadata.uid

        async with asyncio.timeout(_DELETION_SECONDS):
            await poll_until(is_gone, every_seconds=_POLL_SECONDS)

    def _metadata(self) -> dict[str, Any]:
        labels = {OWNER_LABEL: self._owner, _NAME_LABEL: self._container_name}
        return {"name": self._container_name, "labels": labels, "annotations": {CHANNEL_LABEL: self._context.channel}}

    def _policy_manifest(self) -> Any:
        """Returns a NetworkPolicy with no rules, which allows nothing in or out."""
        selector = {"matchLabels": {_NAME_LABEL: self._container_name}}
        return {"metadata": self._metadata(), "spec": {"podSelector": selector, "policyTypes": ["Ingress", "Egress"]}}

    def _claim_manifest(self, image: str) -> dict[str, Any]:
        """Returns the claim. It names the image, since the folders that it keeps began as copies of that image's."""
        metadata = self._metadata()
        metadata["annotations"][IMAGE_LABEL] = image
        rules = self._context.rules
        spec: dict[str, Any] = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": f"{rules.disk_mb}Mi"}},
        }
        if rules.storage_class:
            spec["storageClassName"] = rules.storage_class
        return {"metadata": metadata, "spec": spec}

    def _pod_manifest(self, image: str) -> dict[str, Any]:
        spec = pod_spec(self._context.rules, image, self._container_name, self._init_command(), self._init_variables())
        return {"metadata": self._metadata(), "spec": spec}

    def _cluster(self) -> AbstractAsyncContextManager[tuple[Any, str]]:
        return open_cluster(self._context.settings.kubeconfig, RestClient)
