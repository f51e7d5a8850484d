"""Connecting to a Kubernetes cluster, and turning its errors into messages for people."""

import json
import os
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes_asyncio import client, config
from kubernetes_asyncio.stream import WsApiClient

from core.errors import SandboxError
from core.settings.connection_failures import explain_failure
from core.settings.proxies import proxy_for

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_DEFAULT_KUBECONFIG = "~/.kube/config"
_REQUEST_SECONDS = 30


class RestClient(client.ApiClient):
    """The library's own client would wait for ever for a cluster that has gone silent."""

    def request(self, *arguments: Any, **options: Any) -> Any:
        options["_request_timeout"] = _REQUEST_SECONDS
        return super().request(*arguments, **options)


class ExecClient(WsApiClient):
    """The library's own client for WebSockets ignores the configuration's proxy."""

    def __init__(self, configuration: client.Configuration) -> None:
        super().__init__(configuration)
        self.rest_client.pool_manager._default_proxy = configuration.proxy


@asynccontextmanager
async def open_cluster(kubeconfig: str | None, client_class: type[client.ApiClient]) -> AsyncIterator[tuple[Any, str]]:
    """Yields the cluster's core API and the bot's namespace, and turns the API's errors into `SandboxError`."""
    try:
        configuration, namespace = await _load_configuration(kubeconfig)
        api_client = client_class(configuration)
    except Exception as error:  # The library lets through the errors of YAML, of TLS and of each login method.
        cause = " ".join(str(error).split())[:200]
        raise SandboxError(f"The Kubernetes settings can't be read ({cause}). Check KUBECONFIG.") from None
    try:
        async with api_client:
            yield client.CoreV1Api(api_client), namespace
    except client.ApiException as error:
        raise SandboxError(f"Kubernetes refused: {_reason(error)}. {_fix_for(error.status)}".rstrip()) from None
    except aiohttp.WSServerHandshakeError as error:
        raise SandboxError(f"Kubernetes refused the exec with status {error.status}") from None
    except aiohttp.ClientConnectorCertificateError as error:
        raise SandboxError(
            f"The certificate of Kubernetes at {error.host} is not trusted ({error.certificate_error}). "
            "Check the cluster's server and certificate-authority in KUBECONFIG."
        ) from None
    except (aiohttp.ClientError, TimeoutError) as error:
        cause = explain_failure(error, str(configuration.host)) or _without_password(error)
        raise SandboxError(f"Kubernetes does not answer ({cause}). Check KUBECONFIG.") from None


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
    # Python 3.13 refuses certificates with no key identifiers, as older clusters have. Chain and name still count.
    configuration.disable_strict_ssl_verification = True
    configuration.trust_env = False  # aiohttp knows no address ranges in NO_PROXY, which is how clusters are listed.
    if not kubeconfig and _OWN_NAMESPACE.exists():
        config.load_incluster_config(configuration)
        return configuration, _OWN_NAMESPACE.read_text().strip()
    paths = kubeconfig or _DEFAULT_KUBECONFIG
    if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        raise FileNotFoundError(f"there is no file {paths}")
    loader = await config.load_kube_config(paths, client_configuration=configuration, persist_config=False)
    configuration.proxy = configuration.proxy or proxy_for(str(configuration.host))
    context = (loader.current_context or {})["context"]
    return configuration, context.get("namespace", "shellhand")


def _reason(error: client.ApiException) -> str:
    try:
        return str(json.loads(error.body or "")["message"])
    except (ValueError, LookupError, TypeError):
        return f"{error.status} {error.reason}"


def _fix_for(status: int | None) -> str:
    if status == HTTPStatus.UNAUTHORIZED:
        return "The credentials in KUBECONFIG are wrong or have expired."
    if status == HTTPStatus.FORBIDDEN:
        return "deploy/kubernetes.yaml has the rights needed."
    if status == HTTPStatus.NOT_FOUND:
        return "`kubectl apply -f deploy/kubernetes.yaml` makes the namespace."
    return ""


def _without_password(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientHttpProxyError):  # Its own text has the proxy's whole URL.
        return f"the proxy answered with HTTP {error.status}"
    return str(error) or "timed out"
