import pytest
import pytest_asyncio

from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.pool import SandboxPool
from tests.engines.docker import DockerEngine
from tests.engines.kubernetes import Cluster
from tests.fakes.team_host import TeamHost
from tests.sandboxes.hands import Hands
from tests.sandboxes.marks import CONTAINERS, SLOW_SSH
from tests.sandboxes.shared import SharedSandbox
from tests.support import ROOT

# The engines and the shared sandboxes last only while a worker is in this package, since an idle cluster uses CPU.
shared_fixture = pytest_asyncio.fixture(scope="package", loop_scope="session")


@pytest.fixture(scope="package")
def docker_engine(image, tmp_path_factory):
    with DockerEngine(image, tmp_path_factory.mktemp("docker")) as engine:
        yield engine


@pytest.fixture(scope="package")
def cluster(image, tmp_path_factory):
    """The bot has only the rights that `deploy/` gives it."""
    with Cluster(image, tmp_path_factory.mktemp("kubernetes")) as cluster:
        cluster.kubectl("apply", "-f", ROOT / "deploy/kubernetes.yaml")
        cluster.kubectl("wait", "--for=create", "serviceaccount/default", "--namespace=shellhand")
        cluster.bots_kubeconfig = cluster.kubeconfig_for("shellhand", "shellhand")
        yield cluster


# A sandbox that tests share. Their module is marked `shares_a_sandbox`, and they use no other async fixture.


@shared_fixture
async def shared_local(image, tmp_path_factory):
    async with SharedSandbox(tmp_path_factory.mktemp("shared"), 'sandbox = "local"\n') as shared:
        yield shared


@shared_fixture
async def shared_ssh(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    async with TeamHost(image, folder) as host, SharedSandbox(folder, host.toml()) as shared:
        yield shared


@shared_fixture
async def shared_docker(docker_engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    async with SharedSandbox(folder, docker_engine.toml(), DOCKER_HOST=docker_engine.host) as shared:
        yield shared


@shared_fixture
async def shared_kubernetes(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    async with SharedSandbox(folder, cluster.toml(), KUBECONFIG=str(cluster.bots_kubeconfig)) as shared:
        yield shared


@pytest.fixture(params=["local", SLOW_SSH])
def provider(request):
    return request.param


@pytest.fixture
def shared(request, provider):
    return request.getfixturevalue(f"shared_{provider}")


@pytest_asyncio.fixture(loop_scope="session")
async def hands(shared):
    yield Hands(shared.sandbox)
    await shared.clean_up()


# A sandbox of the test's own, for a test that starts, restarts, resets, limits or breaks it.


@pytest.fixture
def open_pool(image, variables, stack):
    """Each call stands for a new start of the bot."""

    def open_it(defaults=""):
        pool = SandboxPool(Settings.parse(variables), Channels.parse(f"[defaults]\n{defaults}"))
        stack.push_async_callback(pool.close)
        return pool

    return open_it


@pytest.fixture
def open_sandbox(open_pool):
    return lambda defaults="", channel="console:test": Hands(open_pool(defaults).get(channel))


@pytest.fixture
def owner_label(tmp_path):
    """Returns a function that gives the label on this test's containers, pods and volumes, or None if it made none."""
    file = tmp_path / "home/sandbox_owner"
    return lambda: f"shellhand/owner={file.read_text()}" if file.exists() else None


# Each of these gives the lines for `[defaults]`.


@pytest.fixture
def on_local():
    return 'sandbox = "local"\n'


@pytest.fixture
def on_ssh(team_host):
    return team_host.toml()


@pytest.fixture
def on_docker(docker_engine, variables, owner_label):
    variables["DOCKER_HOST"] = docker_engine.host
    yield docker_engine.toml()
    if owner_label():
        docker_engine.remove_containers(owner_label())


@pytest.fixture
def on_kubernetes(cluster, variables, owner_label):
    variables["KUBECONFIG"] = str(cluster.bots_kubeconfig)
    yield cluster.toml()
    if owner_label():
        selector = f"--selector={owner_label()}"
        cluster.kubectl("delete", "pods,pvc,networkpolicies", selector, "--wait=false", "--namespace=shellhand")


@pytest.fixture(params=["local", "ssh", *CONTAINERS])
def any_sandbox(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture(params=["local", *CONTAINERS])
def made_sandbox(request):
    """Leaves out the team host, which shellhand does not make."""
    return request.getfixturevalue(f"on_{request.param}")
