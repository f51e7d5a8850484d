"""A pod and a volume claim for each channel. Stopping deletes the pod, and the claim keeps its work."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes_asyncio import client, config
from kubernetes_asyncio.stream import WsApiClient

from core.errors import SandboxError
from sandboxes.guest import guest_file
from sandboxes.providers.container import CHANNEL_LABEL, HOME, IMAGE_LABEL, NEEDS, OWNER_LABEL, ContainerProvider, Exec
from sandboxes.providers.pod import KEPT_BESIDE_HOME, pod_spec

_START_SECONDS = 600  # An image may take that long to pull.
_SCHEDULING_SECONDS = 120  # And an autoscaler that long to add a node.
_BINDING_SECONDS = 10
_HOPELESS = (
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
)
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_NAME_LABEL = "shellhand/sandbox"
_NOT_FENCED_IN = (
    "Nothing runs in the sandbox's pod, since it can reach the cluster directly: the cluster's network plugin ignores "
    "NetworkPolicy. Turn that on, or accept the pod's own network with accept_pod_network = true in shellhand.toml."
)


class _ImageError(SandboxError):
    pass


class KubernetesProvider(ContainerProvider):
    name, unit = "kubernetes", "pod"
    persistent_folders: tuple[str, ...] = (HOME, *KEPT_BESIDE_HOME)
    _fenced_in: str | None = None  # The pod that was last found to have no network of its own.

    async def is_running(self) -> bool:
        async with self._cluster() as (api, namespace):
            return _is_up(await self._pod(api, namespace))

    async def stop(self) -> None:
        async with self._cluster() as (api, namespace):
            await self._delete_pod(api, namespace)

    async def remove(self) -> None:
        name = self._container_name
        async with self._cluster() as (api, namespace):
            await self._delete_pod(api, namespace)
            await _unless(404, client.NetworkingV1Api(api.api_client).delete_namespaced_network_policy(name, namespace))
            await _unless(404, api.delete_namespaced_persistent_volume_claim(name, namespace))
            async with asyncio.timeout(_SCHEDULING_SECONDS):
                while await _unless(404, api.read_namespaced_persistent_volume_claim(name, namespace)):  # noqa: ASYNC110
                    await asyncio.sleep(0.2)

    async def disk_use(self) -> None:
        """The API does not say."""

    async def siblings(self) -> dict[str, bool]:
        ours = {"label_selector": f"{OWNER_LABEL}={self._owner}"}
        async with self._cluster() as (api, namespace):
            claims = (await api.list_namespaced_persistent_volume_claim(namespace, **ours)).items
            running = {
                pod.metadata.name for pod in (await api.list_namespaced_pod(namespace, **ours)).items if _is_up(pod)
            }
        return {claim.metadata.annotations[CHANNEL_LABEL]: claim.metadata.name in running for claim in claims}

    async def _start(self) -> None:
        async with self._cluster() as (api, namespace):
            pod = await self._pod(api, namespace)
            if not _is_up(pod):
                pod = await self._start_pod(api, namespace, pod)
        if not self._site.rules.accept_pod_network and pod.metadata.uid != self._fenced_in:
            await self._check_that_it_is_fenced_in()
            self._fenced_in = pod.metadata.uid

    async def _start_pod(self, api: Any, namespace: str, old: Any) -> Any:
        if old and (old.status.phase != "Pending" or old.metadata.deletion_timestamp):  # Idle, or evicted.
            await self._delete_pod(api, namespace)
        wanted = self._site.rules.image or ""
        claim = await _unless(404, api.read_namespaced_persistent_volume_claim(self._container_name, namespace))
        image = claim.metadata.annotations.get(IMAGE_LABEL, wanted) if claim else wanted
        try:
            pod = await self._await_pod(api, namespace, image)
        except _ImageError:
            if not claim:  # It is empty, and would hold the sandbox to that image.
                await _unless(404, api.delete_namespaced_persistent_volume_claim(self._container_name, namespace))
            if image == wanted:
                raise
            self._site.report(f"the sandbox's image, {image}, can't be used any more, so it now has {wanted}")
            return await self._await_pod(api, namespace, wanted)
        if claim and IMAGE_LABEL not in claim.metadata.annotations:  # An older release has made it.
            label = {"metadata": {"annotations": {IMAGE_LABEL: image}}}
            await _unless(403, api.patch_namespaced_persistent_volume_claim(self._container_name, namespace, label))
        self._mention_waiting_image(image)
        return pod

    async def _await_pod(self, api: Any, namespace: str, image: str) -> Any:
        began = created = time.monotonic()
        while not _is_up(pod := await self._pod(api, namespace)):
            if problem := _problem(pod, time.monotonic() - began):
                await self._delete_pod(api, namespace)  # So that the next try has the settings of its day.
                raise problem
            if not pod:
                await self._create(api, namespace, image)
                created = time.monotonic()
            elif time.monotonic() > created + _BINDING_SECONDS and await self._is_overlooked(api, namespace, pod):
                await self._delete_pod(api, namespace)
            await asyncio.sleep(0.2)
        return pod

    async def _create(self, api: Any, namespace: str, image: str) -> None:
        networking = client.NetworkingV1Api(api.api_client)
        await _unless(409, api.create_namespaced_persistent_volume_claim(namespace, self._claim(image)))
        await _unless(409, networking.create_namespaced_network_policy(namespace, self._policy()))
        await _unless(409, api.create_namespaced_pod(namespace, self._recipe(image)))

    async def _check_that_it_is_fenced_in(self) -> None:
        """A cluster takes a NetworkPolicy whether or not its network plugin enforces it."""
        async with self._exec(["python3", "-IS", "-c", guest_file("probe.py").decode()]) as probe:
            said = b"".join([data async for stream, data in probe.output if stream == 1]).strip()
        if said == b"reached":
            raise SandboxError(_NOT_FENCED_IN)
        if said != b"blocked":
            raise ConnectionError("the pod's network could not be checked")

    async def _is_overlooked(self, api: Any, namespace: str, pod: Any) -> bool:
        """The scheduler can miss that a claim was bound, and looks again only after five minutes."""
        if "unbound" not in _why_unschedulable(pod):
            return False
        claim = await api.read_namespaced_persistent_volume_claim(self._container_name, namespace)
        return bool(claim.status.phase == "Bound")

    @asynccontextmanager
    async def _exec(self, command: list[str]) -> AsyncIterator[Exec]:
        async with self._cluster(WsApiClient) as (api, namespace):
            streams = {"stdin": True, "stdout": True, "stderr": True, "_preload_content": False}
            opening: Any = await api.connect_get_namespaced_pod_exec(
                self._container_name, namespace, command=command, **streams
            )
            async with opening as socket:
                # The first byte of each message names its stream.
                pieces = ((message.data[0], message.data[1:]) async for message in socket if message.data)
                yield Exec(lambda data: socket.send_bytes(b"\0" + data), pieces)

    async def _pod(self, api: Any, namespace: str) -> Any:
        return await _unless(404, api.read_namespaced_pod(self._container_name, namespace))

    async def _delete_pod(self, api: Any, namespace: str) -> None:
        doomed = await _unless(404, api.delete_namespaced_pod(self._container_name, namespace))
        async with asyncio.timeout(_SCHEDULING_SECONDS):
            while doomed and (pod := await self._pod(api, namespace)) and pod.metadata.uid == doomed.metadata.uid:  # noqa: ASYNC110
                await asyncio.sleep(0.2)

    def _metadata(self) -> dict[str, Any]:
        labels = {OWNER_LABEL: self._owner, _NAME_LABEL: self._container_name}
        return {"name": self._container_name, "labels": labels, "annotations": {CHANNEL_LABEL: self._site.channel}}

    def _policy(self) -> Any:
        """With no rules, it allows nothing."""
        selector = {"matchLabels": {_NAME_LABEL: self._container_name}}
        return {"metadata": self._metadata(), "spec": {"podSelector": selector, "policyTypes": ["Ingress", "Egress"]}}

    def _claim(self, image: str) -> dict[str, Any]:
        """It names the image, since the folders that it keeps began as that image's."""
        size, metadata = {"requests": {"storage": f"{self._site.rules.disk_mb}Mi"}}, self._metadata()
        metadata["annotations"][IMAGE_LABEL] = image
        return {"metadata": metadata, "spec": {"accessModes": ["ReadWriteOnce"], "resources": size}}

    def _recipe(self, image: str) -> dict[str, Any]:
        spec = pod_spec(self._site.rules, image, self._container_name, *self._first_process)
        return {"metadata": self._metadata(), "spec": spec}

    @asynccontextmanager
    async def _cluster(self, kind: type[client.ApiClient] = client.ApiClient) -> AsyncIterator[tuple[Any, str]]:
        """Its core API, and the namespace."""
        settings, path = client.Configuration(), self._site.settings.kubeconfig
        try:
            if not path and _OWN_NAMESPACE.exists():
                config.load_incluster_config(settings)
                namespace = _OWN_NAMESPACE.read_text().strip()
            else:
                loader = await config.load_kube_config(path, client_configuration=settings, persist_config=False)
                namespace = (loader.current_context or {})["context"].get("namespace", "shellhand")
        except Exception as error:  # It lets those of YAML and of each login method through.
            raise SandboxError(
                f"The Kubernetes settings can't be read ({' '.join(str(error).split())[:200]}). Check KUBECONFIG."
            ) from None
        try:
            async with kind(settings) as api_client:
                yield client.CoreV1Api(api_client), namespace
        except client.ApiException as error:
            raise SandboxError(
                f"Kubernetes refused: {_reason(error)}. deploy/kubernetes.yaml has the rights needed."
            ) from None
        except aiohttp.WSServerHandshakeError as error:
            raise SandboxError(f"Kubernetes refused the exec with status {error.status}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SandboxError(f"Kubernetes does not answer ({str(error) or 'timed out'}). Check KUBECONFIG.") from None


async def _unless(status: int, request: Awaitable[Any]) -> Any:
    try:
        return await request
    except client.ApiException as error:
        if error.status != status:
            raise
    return None


def _is_up(pod: Any) -> bool:
    is_running = pod and pod.status.phase == "Running" and not pod.metadata.deletion_timestamp
    return bool(is_running and all(status.state.running for status in pod.status.container_statuses or ()))


def _problem(pod: Any, seconds: float) -> SandboxError | None:
    failed = "The sandbox's pod did not start:"
    if not pod:
        return SandboxError(f"{failed} it keeps being deleted.") if seconds > _START_SECONDS else None
    for status in (*(pod.status.init_container_statuses or ()), *(pod.status.container_statuses or ())):
        waiting, ended = status.state.waiting, status.state.terminated
        if waiting and waiting.reason in _HOPELESS:
            return _ImageError(f"{failed} {waiting.reason}: {waiting.message}. Check `image` in shellhand.toml.")
        if ended and (ended.exit_code or status.name == "sandbox"):
            return _ImageError(f"{failed} {ended.reason}: {ended.message or 'it ended at once'}. {NEEDS}")
    if (why := _why_unschedulable(pod)) and seconds > _SCHEDULING_SECONDS:
        return SandboxError(f"{failed} it is unschedulable: {why} Check memory_mb, disk_mb and the cluster's room.")
    if pod.status.phase == "Failed" or seconds > _START_SECONDS:
        return SandboxError(f"{failed} {pod.status.message or f'it is still {pod.status.phase}'}.")
    return None


def _why_unschedulable(pod: Any) -> str:
    return " ".join(each.message for each in pod.status.conditions or () if each.reason == "Unschedulable")


def _reason(error: client.ApiException) -> str:
    try:
        return str(json.loads(error.body or "")["message"])
    except (ValueError, LookupError, TypeError):
        return f"{error.status} {error.reason}"
