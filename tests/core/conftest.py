import io
from pathlib import Path

import pytest
from rich.console import Console

from bots.console.chat import ConsoleChat
from bots.console.conversation import open_conversation


@pytest.fixture(params=["responses", "chat"])
def api(request, model, variables):
    variables["SHELLHAND_MODEL_API"] = request.param
    return request.param


@pytest.fixture
def converse(wire, model, stack, tune):
    """Opens a conversation with the whole core. Saying something returns how the task ended."""
    tune(model_first_retry_seconds=0.001)

    async def start(defaults=""):
        wiring = wire(defaults)
        console = Console(file=io.StringIO())
        desk = await stack.enter_async_context(wiring.desk(ConsoleChat(console, console, wiring.shared_files)))
        home = wiring.settings.shellhand_home
        conversation = await stack.enter_async_context(open_conversation(desk, "console:test", home))

        async def say(text, files=None):
            for name, data in (files or {}).items():
                Path(name).write_bytes(data)
            await conversation.say(text, tuple(map(wiring.console_files.attach, files or ())))
            await conversation.finish()
            return conversation.outcome

        return say

    return start
