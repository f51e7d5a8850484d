import json
import re
from contextlib import aclosing

import pytest
from aiohttp import web
from yarl import URL

from core.events import Reply
from core.models.local.model import LocalModel
from core.models.openai_server import OpenAIServer
from core.ports.model import AssistantTurn, Request, UserTurn
from core.settings.model_access import ModelAccess
from core.tools.registry import AGENT_TOOLSET
from core.values import Call
from tests.fakes.model import done, run
from tests.support import ROOT

QUESTION = re.search(r'scripts/run ask "(.*?)"', (ROOT / "README.md").read_text())[1]


def test_no_prompt_or_source_knows_the_readmes_question():
    files = [path for package in ("bots", "core", "sandboxes") for path in (ROOT / package).rglob("*.*")]
    giveaway = re.compile(r"most memory|sort.{0,3}(%mem|rss)", re.IGNORECASE)
    assert giveaway.search(QUESTION)
    assert [path for path in files if path.suffix != ".pyc" and giveaway.search(path.read_text())] == []


async def test_its_json_replies_become_calls_and_its_results_are_brief(model):
    def completion(text):
        return web.json_response({"choices": [{"message": {"content": text}}]})

    model.script(completion('{"done": "It is 7."}'), completion('{"run": "echo cut'))
    earlier = Reply(calls=[Call(id="a", name="run", arguments='{"command": "seq 100"}')])
    output = "".join(f"{n}\n" for n in range(1, 101))
    request = Request(
        "", [UserTurn("count", "alice"), AssistantTurn(earlier, [f"{output}[exit 3]"])], AGENT_TOOLSET.specs
    )
    async with aclosing(OpenAIServer(ModelAccess("small", URL(model.url)), "chat")) as server:
        local = LocalModel(server)
        [call] = (await local.reply(request)).calls
        assert (await local.reply(request)).cut_off
    assert (call.name, json.loads(call.arguments)) == ("done", {"answer": "It is 7."})
    asked, ran, result = (item["content"] for item in model.requests[0].items[-3:])
    assert (asked, ran) == ("count", '{"run": "seq 100"}')
    assert result.startswith("Failed (exit 3):\n1\n")
    assert "88 lines left out" in result


@pytest.mark.slow
@pytest.mark.real_model
@pytest.mark.timeout(900)
async def test_with_no_settings_a_real_model_answers_from_real_output(shellhand, model, variables, image):
    hog = "x = bytearray(b'1') * 300_000_000; open('/tmp/up', 'w'); import time; time.sleep(900)"
    plant = f'cp /usr/bin/python3 /usr/bin/walrusd; echo "{hog}" > hog; walrusd < hog &'
    model.script(run(f"{plant} until [ -e /tmp/up ]; do sleep 0.1; done"), done("planted"))
    await shellhand("ask", "plant", "--yolo")
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "SHELLHAND_MODEL_API"):
        del variables[name]

    program = await shellhand("ask", QUESTION)
    assert program.status == 0
    assert "walrusd" in program.stdout.lower(), program.stderr
    assert "one setting away" in program.stderr
