"""A pod and a volume claim for each channel. Stopping deletes the pod, and the claim keeps its home."""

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
from sandboxes.providers.container import CAPABILITIES, CHANNEL_LABEL, HOME, NEEDS, OWNER_LABEL, ContainerProvider, Exec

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


class KubernetesProvider(ContainerProvider):
    name = "kubernetes"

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
            if _is_up(pod := await self._pod(api, namespace)):
                return
            if pod and (pod.status.phase != "Pending" or pod.metadata.deletion_timestamp):  # Idle, or evicted.
                await self._delete_pod(api, namespace)
            began = created = time.monotonic()
            while not _is_up(pod := await self._pod(api, namespace)):
                if problem := _problem(pod, time.monotonic() - began):
                    await self._delete_pod(api, namespace)  # So that the next try has the settings of its day.
                    raise SandboxError(f"The sandbox's pod did not start: {problem}")
                if not pod:
                    await self._create(api, namespace)
                    created = time.monotonic()
                elif time.monotonic() > created + _BINDING_SECONDS and await self._is_overlooked(api, namespace, pod):
                    await self._delete_pod(api, namespace)
                await asyncio.sleep(0.2)

    async def _create(self, api: Any, namespace: str) -> None:
        networking = client.NetworkingV1Api(api.api_client)
        await _unless(409, api.create_namespaced_persistent_volume_claim(namespace, self._claim()))
        await _unless(409, networking.create_namespaced_network_policy(namespace, self._policy()))
        await _unless(409, api.create_namespaced_pod(namespace, self._recipe()))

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

    def _claim(self) -> dict[str, Any]:
        size = {"requests": {"storage": f"{self._site.rules.disk_mb}Mi"}}
        return {"metadata": self._metadata(), "spec": {"accessModes": ["ReadWriteOnce"], "resources": size}}

    def _recipe(self) -> dict[str, Any]:
        rules, (command, variables) = self._site.rules, self._first_process
        container = {
            "name": "sandbox",
            "image": rules.image,
            "command": command,
            "env": [{"name": name, "value": value} for name, value in variables.items()],
            "resources": {
                "requests": {"cpu": "100m", "memory": f"{rules.memory_mb // 4}Mi", "ephemeral-storage": "100Mi"},
                "limits": {
                    "cpu": str(rules.cpus),
                    # The kernel may end the whole pod, so the warden goes first.
                    "memory": f"{rules.memory_mb * 5 // 4}Mi",
                    "ephemeral-storage": f"{2 * rules.disk_mb}Mi",
                },
            },
            "securityContext": {
                "runAsUser": 0,
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"], "add": CAPABILITIES},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumeMounts": [{"name": "home", "mountPath": HOME}],
        }
        spec = {
            "containers": [container],
            "volumes": [{"name": "home", "persistentVolumeClaim": {"claimName": self._container_name}}],
            "hostname": "sandbox",
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
        }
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


def _problem(pod: Any, seconds: float) -> str | None:
    if not pod:
        return "it keeps being deleted." if seconds > _START_SECONDS else None
    for state in (status.state for status in pod.status.container_statuses or ()):
        if state.waiting and state.waiting.reason in _HOPELESS:
            return f"{state.waiting.reason}: {state.waiting.message}. Check `image` in shellhand.toml."
        if state.terminated:
            return f"{state.terminated.reason}: {state.terminated.message or 'it ended at once'}. {NEEDS}"
    if (why := _why_unschedulable(pod)) and seconds > _SCHEDULING_SECONDS:
        return f"it is unschedulable: {why} Check memory_mb, disk_mb and the cluster's room."
    if pod.status.phase == "Failed" or seconds > _START_SECONDS:
        return f"{pod.status.message or f'it is still {pod.status.phase}'}."
    return None


def _why_unschedulable(pod: Any) -> str:
    return " ".join(each.message for each in pod.status.conditions or () if each.reason == "Unschedulable")


def _reason(error: client.ApiException) -> str:
    try:
        return str(json.loads(error.body or "")["message"])
    except (ValueError, LookupError, TypeError):
        return f"{error.status} {error.reason}"
