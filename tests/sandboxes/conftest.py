import itertools

import pytest

from core.channels import Channels
from core.masking import Masker
from core.ports import ActionId, TaskId
from core.settings import Settings
from core.tools.base import Means
from core.tools.keys import Keys
from core.tools.run import Run
from sandboxes.pool import SandboxPool
from tests.support import until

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
            action or self.action(), Means(self.sandbox, self.gate, search=None, masker=Masker([]))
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
def open_sandbox(image, variables, stack):
    """Each call stands for a new start of the bot."""

    def open_it(defaults="", channel="console:test"):
        pool = SandboxPool(Settings.parse(variables), Channels.parse(f"[defaults]\n{defaults}"))
        stack.push_async_callback(pool.close)
        return Hands(pool.get(channel))

    return open_it


@pytest.fixture
def hands(open_sandbox, either_sandbox):
    return open_sandbox(either_sandbox)
