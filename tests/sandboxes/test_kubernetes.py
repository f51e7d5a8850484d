import json

import pytest

from core.errors import SandboxError
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.pool import SandboxPool
from tests.engines.enclosure import EngineError
from tests.fakes.model import done
from tests.sandboxes.hands import Hands
from tests.sandboxes.marks import IN_KUBERNETES
from tests.support import Sleep, free_port, until

pytestmark = IN_KUBERNETES


@pytest.fixture
def ours(cluster, owner_label):
    """Returns a function that lists this test's objects of the given kinds."""

    def get(kinds):
        selector = f"--selector={owner_label()}"
        return json.loads(cluster.kubectl("get", kinds, selector, "--namespace=shellhand", "--output=json"))["items"]

    return get


async def test_the_pod_has_limits_no_token_and_a_policy_that_allows_nothing(open_sandbox, on_kubernetes, ours):
    hands = open_sandbox(f"{on_kubernetes}memory_mb = 300\ncpus = 0.5")
    assert await hands.output("ls /var/run/secrets 2>/dev/null; env | grep ^KUBERNETES_; :") == ""
    pod, policy = ours("pods,networkpolicies")
    limits = pod["spec"]["containers"][0]["resources"]["limits"]
    assert (limits["cpu"], limits["memory"], len(pod["spec"]["volumes"])) == ("500m", "375Mi", 2)
    assert policy["spec"].pop("podSelector")["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert policy["spec"] == {"policyTypes": ["Ingress", "Egress"]}
    await hands.sandbox.reset()
    assert ours("pods,networkpolicies,pvc") == []


async def test_an_evicted_pod_comes_back_with_its_files_and_says_so(open_sandbox, on_kubernetes, cluster, ours):
    hands, sleep = open_sandbox(on_kubernetes), Sleep()
    await hands.output(f"echo kept > file; {sleep} &")
    name = ours("pods")[0]["metadata"]["name"]
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    cluster.kubectl("create", f"--raw=/api/v1/namespaces/shellhand/pods/{name}/eviction", "-f", "-", stdin=eviction)
    await until(lambda: sleep.count == 0)
    result = await hands.run("cat file")
    assert (result.output, "its programs ended" in result.status) == ("kept\n", True)


async def test_a_new_pod_has_the_usual_places_for_work_is_set_up_and_says_so(open_sandbox, on_kubernetes, tmp_path):
    (tmp_path / "setup.sh").write_text("touch /usr/bin/prepared")
    hands, places = open_sandbox(f'{on_kubernetes}setup = "setup.sh"'), "{/root,/home,/srv,/opt,/usr/local,/tmp}/work"
    await hands.sandbox.connect()
    assert (
        await hands.output(f"touch {places}; stat -c %a /tmp; ls -d /usr/local/bin; ls -A ~/.shellhand-*")
        == "1777\n/usr/local/bin\n"
    )
    assert await hands.sandbox.stop_if_idle()
    await hands.sandbox.connect()
    result = await hands.run(f"ls {places} /usr/bin/prepared | wc -l")
    assert (result.output, "this is a new pod" in result.status) == ("7\n", True)


async def test_the_model_is_told_which_folders_last(serve, slack, model, on_kubernetes):
    await serve(on_kubernetes)
    model.script(done("over"))
    await slack.outcome(await slack.ask("hello"))
    assert "only these folders are kept: /root, /home, /srv, /opt, /usr/local, /tmp" in model.requests[0].facts


async def test_nothing_runs_in_a_pod_that_reaches_the_cluster_unless_that_is_accepted(
    open_sandbox, on_kubernetes, cluster, variables, stack
):
    with cluster.ignoring_policies():
        with pytest.raises(SandboxError, match=r"ignores NetworkPolicy.*accept_pod_network = true"):
            await open_sandbox(on_kubernetes).run("touch ran")
        channels = Channels.parse(f"[defaults]\n{on_kubernetes}accept_pod_network = true")
        stack.push_async_callback((pool := SandboxPool(Settings.parse(variables), channels)).close)
        hands = Hands(pool.get("console:test"))
        assert await hands.output("ls") == ""
        channels.adopt(Channels.parse(f"[defaults]\n{on_kubernetes}"))
        with pytest.raises(SandboxError, match="ignores NetworkPolicy"):
            await hands.sandbox.connect()


async def test_a_claim_that_names_no_image_is_held_to_the_one_in_use(open_sandbox, on_kubernetes, cluster, ours):
    hands = open_sandbox(on_kubernetes)
    await hands.output("true")
    assert await hands.sandbox.stop_if_idle()
    before = ours("pvc")[0]["metadata"]
    cluster.kubectl("annotate", "pvc", before["name"], "shellhand/image-", "--namespace=shellhand")
    await hands.output("true")
    assert ours("pvc")[0]["metadata"]["annotations"]["shellhand/image"] == before["annotations"]["shellhand/image"]


async def test_a_pod_that_cannot_start_says_why_and_is_not_left(open_sandbox, on_kubernetes, ours, monkeypatch):
    with pytest.raises(SandboxError, match=r"(ErrImagePull|ImagePullBackOff): .*missing.* Check `image`"):
        await open_sandbox(f'sandbox = "kubernetes"\nimage = "127.0.0.1:{free_port()}/missing"').run("true")
    monkeypatch.setattr("sandboxes.providers.pod_status._SCHEDULING_SECONDS", 5)
    with pytest.raises(SandboxError, match=r"unschedulable: .*Insufficient memory"):
        await open_sandbox(f"{on_kubernetes}memory_mb = 900_000_000").run("true")
    assert ours("pods") == []


async def test_the_bots_account_reaches_no_further_than_its_namespace(open_sandbox, on_kubernetes, cluster, variables):
    with pytest.raises(EngineError, match="secrets is forbidden"):
        cluster.kubectl("get", "secrets", "--namespace=shellhand", "--as=system:serviceaccount:shellhand:shellhand")
    variables["KUBECONFIG"] = str(cluster.kubeconfig_for("default", "default"))
    with pytest.raises(SandboxError, match=r"Kubernetes refused: .*forbidden.* deploy/kubernetes.yaml"):
        await open_sandbox(on_kubernetes).run("true")


async def test_a_claim_that_gets_no_volume_points_to_the_storage_class(
    open_sandbox, on_kubernetes, cluster, ours, monkeypatch
):
    """The cluster has no default class, and none of its volumes without a class is this large."""
    monkeypatch.setattr("sandboxes.providers.pod_status._CLASSLESS_SECONDS", 1)
    large = f"{on_kubernetes}disk_mb = 200_000\n"
    with pytest.raises(SandboxError, match=r"no default storage class\. Set storage_class"):
        await open_sandbox(large).run("true")
    cluster.add_volume("large", storage_class="roomy", size="1Ti")
    assert await open_sandbox(f'{large}storage_class = "roomy"').output("echo here") == "here\n"
    assert ours("pvc")[0]["spec"]["volumeName"] == "large"
