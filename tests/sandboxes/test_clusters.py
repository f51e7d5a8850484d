"""Clusters of kinds that the tests can't start, as a small API server imitates them."""

import asyncio
import json
import ssl
import subprocess

import pytest
from aiohttp import web

from core.errors import SandboxError, SettingsError
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.providers.base import ProviderContext
from sandboxes.providers.kubernetes import KubernetesProvider
from sandboxes.providers.pod import pod_spec
from tests.fakes.proxy import CompanyProxy
from tests.fakes.server import LoopbackServer


class ApiServer(LoopbackServer):
    """Answers each request with one status, or never. It greets whoever starts a program."""

    def __init__(self, status=404):
        self._status = status

    def routes(self):
        return [web.get("/{pod:.*}/exec", self._exec), web.get("/{path:.*}", self._answer)]

    async def _answer(self, _):
        if not self._status:
            await asyncio.Event().wait()
        return web.json_response({"kind": "Status", "message": "No"}, status=self._status)

    async def _exec(self, request):
        websocket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await websocket.prepare(request)
        await websocket.send_bytes(b"\1hello")
        await websocket.close()
        return websocket


@pytest.fixture
def make_provider(variables, tmp_path):
    def make(server, **cluster):
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": {"server": server, **cluster}}],
            "users": [{"name": "test", "user": {"token": "test"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        settings = Settings.parse({**variables, "KUBECONFIG": str(tmp_path / "kubeconfig")})
        return KubernetesProvider(ProviderContext("console:test", Channels.parse(""), settings, print))

    return make


def make_certificate(name, *options):
    """Like those of an older EKS cluster, it has no key identifiers."""
    request = "openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    bare = "-addext subjectKeyIdentifier=none -addext authorityKeyIdentifier=none"
    files = f"-subj /CN={name} -keyout {name}.key -out {name}.crt"
    subprocess.run([*f"{request} {bare} {files}".split(), *options], check=True, capture_output=True)


@pytest.fixture
async def older_cluster(stack, monkeypatch):
    """Returns the cluster's URL. Certificates are checked as strictly as Python 3.13 does."""

    def create_strict_context(*arguments, create=ssl.create_default_context, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict_context)
    for name in ("ca", "other"):
        make_certificate(name, "-addext", "basicConstraints=critical,CA:TRUE")
    make_certificate("api", "-addext", "subjectAltName=IP:127.0.0.1", "-CA", "ca.crt", "-CAkey", "ca.key")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("api.crt", "api.key")
    server = await stack.enter_async_context(ApiServer())
    site = web.TCPSite(server._runner, server.host, 0, ssl_context=tls)
    await site.start()
    return f"https://{server.host}:{server._runner.addresses[1][1]}"


async def test_certificates_need_no_key_identifiers(make_provider, older_cluster):
    assert not await make_provider(older_cluster, **{"certificate-authority": "ca.crt"}).is_running()


@pytest.mark.parametrize("wrong", [{"certificate-authority": "other.crt"}, {"tls-server-name": "other.test"}])
async def test_their_chain_and_name_are_still_checked(make_provider, older_cluster, wrong):
    with pytest.raises(SandboxError, match=r"certificate .* is not trusted .* certificate-authority in KUBECONFIG"):
        await make_provider(older_cluster, **{"certificate-authority": "ca.crt", **wrong}).is_running()


async def test_a_damaged_authority_is_a_fault_of_the_settings(make_provider, tmp_path):
    (tmp_path / "ca.crt").write_text("damaged")
    with pytest.raises(SandboxError, match="settings can't be read"):
        await make_provider("https://cluster.test", **{"certificate-authority": "ca.crt"}).is_running()


@pytest.mark.parametrize(("status", "words"), [(401, "credentials .* have expired"), (None, "timed out")])
async def test_an_expired_login_and_a_silent_cluster_are_named(make_provider, monkeypatch, status, words):
    if not status:
        monkeypatch.setattr("sandboxes.providers.kubernetes_api._REQUEST_SECONDS", 0.05)
    async with ApiServer(status) as server:
        with pytest.raises(SandboxError, match=words):
            await make_provider(server.origin).is_running()


async def test_requests_and_programs_go_through_the_companys_proxy(make_provider, stack, tmp_path, monkeypatch):
    proxy = await stack.enter_async_context(CompanyProxy(tmp_path, password="walrus"))
    origin = proxy.publish("cluster.test", await stack.enter_async_context(ApiServer()))
    proxy.apply(monkeypatch)
    provider = make_provider(origin)
    assert not await provider.is_running()
    async with provider._exec(["true"]) as program:
        assert [piece async for piece in program.output] == [(1, b"hello")]
    with pytest.raises(SandboxError, match=r"the proxy \S+ (refused|could not reach) other.test") as refusal:
        await make_provider("https://other.test").is_running()
    assert "walrus" not in str(refusal.value)


@pytest.mark.parametrize(("disk_mb", "reserved"), [(1000, "1000Mi"), (500_000, "4096Mi")])
def test_a_pod_reserves_room_to_work_in_and_no_more_than_autopilot_allows(disk_mb, reserved):
    spec = pod_spec(ChannelSettings(disk_mb=disk_mb), "image", "claim", [], {})
    assert spec["containers"][0]["resources"]["requests"]["ephemeral-storage"] == reserved


def test_a_storage_class_must_be_a_name():
    with pytest.raises(SettingsError, match="storage_class should be a name from `kubectl get storageclass`"):
        Channels.parse('[defaults]\nstorage_class = "Fast SSD"')
