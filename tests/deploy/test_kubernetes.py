"""The bot runs in a pod, with its own account, and makes its sandboxes beside it."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial

import pytest
import yaml
from yarl import URL

from tests.deploy import images
from tests.deploy.rehearsal import answers_across_a_restart, variables_for, write_settings
from tests.engines.kubernetes import NODE, Cluster
from tests.support import ROOT, free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

MANIFEST = ROOT / "deploy/kubernetes-bot.yaml"


@pytest.fixture
def cluster(image, tmp_path):
    with Cluster(image, tmp_path / "kubernetes") as cluster:
        cluster.load_images(images.bot_archive())
        add_volume_for_the_bot(cluster, tmp_path / "kubernetes/data/bot")
        yield cluster


def add_volume_for_the_bot(cluster, folder):
    """The claim takes it as the smallest that fits. `fsGroup` applies to it as to a driver's, and not to the others."""
    folder.mkdir()
    on_the_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}
    spec = {
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": str(folder)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [on_the_node]}},
    }
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "bot"}, "spec": spec}
    cluster.kubectl("create", "-f", "-", stdin=json.dumps(volume))


def manifest_for(cluster):
    """The cluster has no pod network, so the bot uses the node's to reach the API and the fakes."""
    claim, deployment = yaml.safe_load_all(MANIFEST.read_text())
    pod = deployment["spec"]["template"]["spec"]
    [container] = pod["containers"]
    port, api = free_port(), URL(cluster.server)
    variables = {"PORT": port, "KUBERNETES_SERVICE_HOST": api.host, "KUBERNETES_SERVICE_PORT": api.port}
    pod["hostNetwork"] = True
    container |= {"image": images.BOT_IMAGE, "imagePullPolicy": "Never"}
    container["env"] += [{"name": name, "value": str(value)} for name, value in variables.items()]
    container["ports"][0]["containerPort"] = port
    container["readinessProbe"]["httpGet"]["host"] = "127.0.0.1"
    return yaml.safe_dump_all([claim, deployment])


async def test_the_bot_in_a_pod_answers_across_a_restart(cluster, slack, model, tmp_path):
    kubectl = partial(asyncio.to_thread, cluster.kubectl, "--namespace=shellhand")

    @asynccontextmanager
    async def running():
        await kubectl("apply", "-f", "-", stdin=manifest_for(cluster))
        try:
            await kubectl("rollout", "status", "deployment/shellhand", "--timeout=120s")
            yield
        finally:
            print(await kubectl("get", "events"), await kubectl("logs", "deployment/shellhand"))
        await kubectl("delete", "deployment/shellhand", "--cascade=foreground")

    write_settings(tmp_path, variables_for(slack, model), cluster.toml())
    await kubectl("apply", "-f", ROOT / "deploy/kubernetes.yaml")
    await kubectl("create", "secret", "generic", "shellhand", "--from-file=.env")
    await kubectl("create", "configmap", "shellhand", "--from-file=shellhand.toml")
    # The namespace's security level admits the manifest as it is, but not a pod on the node's network.
    await kubectl("apply", "-f", MANIFEST, "--dry-run=server", "--warnings-as-errors")
    await kubectl("label", "namespace/shellhand", "pod-security.kubernetes.io/enforce-")
    await answers_across_a_restart(running, slack, model)
