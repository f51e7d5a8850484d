import itertools

import pytest

from core.ports.sandbox import ActionId, TaskId
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.text.masking.masker import Masker
from core.tools.base import ToolContext
from core.tools.keys import Keys
from core.tools.run import Run
from sandboxes.client.pool import SandboxPool
from tests.engines.docker import DockerEngine
from tests.engines.kubernetes import Cluster
from tests.support import ROOT, until

IN_A_CONTAINER = [pytest.mark.slow, pytest.mark.timeout(400)]  # The first to run waits for its engine.
_CONTAINERS = [pytest.param(name, marks=IN_A_CONTAINER) for name in ("docker", "kubernetes")]
_numbers = itertools.count(1)


class OpenGate:
    """Lets all through, and remembers it."""

    def __init__(self):
        self.seen = []

    async def clear(self, action, **_):
        if action:
            self.seen.append(action)


class Hands:
    """One task's use of a sandbox, through the real tools."""

    def __init__(self, sandbox, thread="thread"):
        self.sandbox, self.task = sandbox, TaskId(thread, next(_numbers))
        self.gate = OpenGate()

    def another_task(self, thread="thread"):
        return Hands(self.sandbox, thread)

    def action(self):
        return ActionId(self.task, next(_numbers))

    async def use(self, tool, action=None):
        return await tool.perform(
            action or self.action(), ToolContext(self.sandbox, self.gate, search=None, masker=Masker())
        )

    async def run(self, command, **options):
        return await self.use(Run(command=str(command), **options))

    async def output(self, command):
        result = await self.run(command)
        assert result.ok, result
        return result.output

    async def keys(self, keys, wait=20):
        return await self.use(Keys(keys=keys, wait=wait))

    async def see(self, text):
        """Waits for the text to be on the screen."""

        async def screen_with_text():
            screen = (await self.keys("", 0.05)).output
            return text in screen and screen

        return await until(screen_with_text)

    async def stop(self):
        return await self.sandbox.stop(self.task)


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


@pytest.fixture(scope="session")
def docker_engine(image, tmp_path_factory):
    with DockerEngine(image, tmp_path_factory.mktemp("docker")) as engine:
        yield engine


@pytest.fixture(scope="session")
def cluster(image, tmp_path_factory):
    """The bot has only the rights that `deploy/` gives it."""
    with Cluster(image, tmp_path_factory.mktemp("kubernetes")) as cluster:
        cluster.kubectl("apply", "-f", ROOT / "deploy/kubernetes.yaml")
        cluster.kubectl("wait", "--for=create", "serviceaccount/default", "--namespace=shellhand")
        cluster.bots_kubeconfig = cluster.kubeconfig_for("shellhand", "shellhand")
        yield cluster


# Each of these gives the lines for `[defaults]`.


@pytest.fixture
def on_local():
    return 'sandbox = "local"\n'


@pytest.fixture
def on_ssh(team_host):
    return team_host.toml()


@pytest.fixture
def on_docker(docker_engine, variables):
    variables["DOCKER_HOST"] = docker_engine.host
    yield f'sandbox = "docker"\nimage = "{docker_engine.image}"\n'
    if containers := docker_engine.docker("ps", "--all", "--quiet").split():
        docker_engine.docker("rm", "--force", *containers)
    docker_engine.docker("volume", "prune", "--force")


@pytest.fixture
def on_kubernetes(cluster, variables):
    variables["KUBECONFIG"] = str(cluster.bots_kubeconfig)
    yield f'sandbox = "kubernetes"\nimage = "{cluster.image}"\n'
    cluster.kubectl("delete", "pods,pvc,networkpolicies", "--all", "--wait=false", "--namespace=shellhand")


@pytest.fixture(params=["local", "ssh", *_CONTAINERS])
def any_sandbox(request):
    """The tests that use this, or `hands`, are the providers' conformance suite."""
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture(params=["local", *_CONTAINERS])
def made_sandbox(request):
    """One that shellhand makes."""
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture
def hands(open_sandbox, any_sandbox):
    return open_sandbox(any_sandbox)
