"""Uses a sandbox as a task does, through the real tools."""

import itertools

from core.ports.sandbox import ActionId, TaskId
from core.text.masking.masker import Masker
from core.tools.base import ToolContext
from core.tools.keys import Keys
from core.tools.run import Run
from tests.support import until

FOREVER = 3600  # Keys that wait this long return at the prompt, or the test times out.

_numbers = itertools.count(1)


class OpenGate:
    """Allows every action, and records it."""

    def __init__(self):
        self.seen = []

    async def clear(self, action, **_):
        if action:
            self.seen.append(action)


class Hands:
    """Stands for one task."""

    def __init__(self, sandbox, thread="thread"):
        self.sandbox = sandbox
        self.task = TaskId(thread, next(_numbers))
        self.gate = OpenGate()

    def another_task(self, thread="thread"):
        return Hands(self.sandbox, thread)

    def action(self):
        return ActionId(self.task, next(_numbers))

    async def use(self, tool, action=None):
        return await tool.perform(
            action or self.action(), ToolContext(self.sandbox, self.gate, search=None, masker=Masker(), gallery=None)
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
