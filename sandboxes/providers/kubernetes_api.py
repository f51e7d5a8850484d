"""Connecting to a Kubernetes cluster, and turning its errors into messages for people."""

import json
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes_asyncio import client, config

from core.errors import SandboxError

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@asynccontextmanager
async def open_cluster(kubeconfig: str | None, client_class: type[client.ApiClient]) -> AsyncIterator[tuple[Any, str]]:
    """Yields the cluster's core API and the bot's namespace, and turns the API's errors into `SandboxError`."""
    configuration, namespace = await _load_configuration(kubeconfig)
    try:
        async with client_class(configuration) as api_client:
            yield client.CoreV1Api(api_client), namespace
    except client.ApiException as error:
        raise SandboxError(
            f"Kubernetes refused: {_reason(error)}. deploy/kubernetes.yaml has the rights needed."
        ) from None
    except aiohttp.WSServerHandshakeError as error:
        raise SandboxError(f"Kubernetes refused the exec with status {error.status}") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise SandboxError(f"Kubernetes does not answer ({str(error) or 'timed out'}). Check KUBECONFIG.") from None


async def none_on_status(status: int, request: Awaitable[Any]) -> Any:
    """Returns the request's result, or None if the API answers with this HTTP status."""
    try:
        return await request
    except client.ApiException as error:
        if error.status != status:
            raise
    return None


async def _load_configuration(kubeconfig: str | None) -> tuple[client.Configuration, str]:
    """Returns the client's configuration and the namespace. In a pod, the default is the pod's own account."""
    configuration = client.Configuration()
    try:
        if not kubeconfig and _OWN_NAMESPACE.exists():
            config.load_incluster_config(configuration)
            return configuration, _OWN_NAMESPACE.read_text().strip()
        loader = await config.load_kube_config(kubeconfig, client_configuration=configuration, persist_config=False)
        context = (loader.current_context or {})["context"]
        return configuration, context.get("namespace", "shellhand")
    except Exception as error:  # The loader lets through the errors of YAML and of each login method.
        cause = " ".join(str(error).split())[:200]
        raise SandboxError(f"The Kubernetes settings can't be read ({cause}). Check KUBECONFIG.") from None


def _reason(error: client.ApiException) -> str:
    try:
        return str(json.loads(error.body or "")["message"])
    except (ValueError, LookupError, TypeError):
        return f"{error.status} {error.reason}"
