"""llama.cpp's real server, with the small local model. Its templates, grammars, parser and errors are all its own."""

import subprocess
from pathlib import Path

import pytest

from bots.app.models import open_models
from core.errors import ContextOverflowError
from core.events import Reply
from core.models.local.weights import find_weights
from core.ports.model import ENVIRONMENT_MODEL, AssistantTurn, Request, UserTurn
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.tools.registry import AGENT_TOOLSET
from core.values import Call
from tests.support import free_port, shared_variables

pytestmark = [pytest.mark.slow, pytest.mark.real_model]

CACHE = Path(shared_variables()["SHELLHAND_CACHE"])
PROGRAM = CACHE / "test-llama-cpp/bin/llama-server"


@pytest.fixture(scope="module")
def address():
    assert PROGRAM.exists(), "llama.cpp is missing. Run scripts/prepare-engines llama."
    port = free_port()
    template = Path(__file__).with_name("strict_template.jinja")
    options = f"--port {port} --offline --ctx-size 1024 --parallel 1 --n-predict 48 --temp 0 --threads 1".split()
    command = [PROGRAM, "--model", find_weights(CACHE), "--chat-template-file", template, *options]
    with subprocess.Popen(command) as server:
        yield f"http://127.0.0.1:{port}/v1"  # The first request has to outlast the server's start.
        server.kill()


@pytest.fixture
async def ask(address, stack):
    settings = Settings.parse({"OPENAI_BASE_URL": address})
    model = (await stack.enter_async_context(open_models(settings, Channels.parse("")))).get(ENVIRONMENT_MODEL)
    return lambda *turns, **options: model.reply(Request("Be brief.", turns, AGENT_TOOLSET.specs, **options))


async def test_a_step_steering_and_summing_up(ask):
    question = UserTurn("Write the <tool_call> that runs the command pwd.")
    step = await ask(question)
    assert AGENT_TOOLSET.parse(step.calls[0]).input == "pwd"
    steering = [UserTurn("Stop.", "bob"), UserTurn("Which folder did it print?", "alice")]
    answer = await ask(question, AssistantTurn(step, ["/srv/walrus"] * len(step.calls)), *steering, words_only=True)
    assert (answer.calls, answer.usage.input_tokens > step.usage.input_tokens) == ((), True)


async def test_a_history_from_other_models_is_taken(ask):
    broken = ['{"command": "l', '{"command": "\\ud83d"}']
    calls = [Call(id=f"call_from_another_{index}", name="run", arguments=text) for index, text in enumerate(broken)]
    earlier = Reply(calls=calls, reasoning={"reasoning_content": "Hm.", "reasoning_details": [{"data": "x"}]})
    reply = await ask(UserTurn("Look."), AssistantTurn(earlier, ["no", "no"]), UserTurn("Just say hello."))
    assert reply.usage.output_tokens > 0


async def test_its_overflow_is_known(ask):
    with pytest.raises(ContextOverflowError):
        await ask(UserTurn("word " * 2000))
