"""One suite for every model server. Only the address is set, so shellhand has to find out the rest."""

import json

import pytest

from core.settings.environment import Settings
from core.settings.model_access import environment_model
from core.settings.model_address import base_url_for
from tests.fakes.anthropic import Anthropic, OlderAnthropic, blocks_in
from tests.fakes.model import Held, Says, call, done, error, run
from tests.fakes.model_servers import SERVERS, THINKING, Azure, DeepSeek, Gemini, Mistral, OpenRouter, replies_in
from tests.fakes.proxy import CompanyProxy
from tests.pictures import picture
from tests.support import until

pytestmark = pytest.mark.usefixtures("fake_sandbox")

YES = "white_check_mark"


@pytest.fixture
def use(model, variables, tune):
    tune(model_first_retry_seconds=0.001)
    del variables["SHELLHAND_MODEL_API"]

    def change(server):
        if issubclass(server, Anthropic):
            model.anthropic = server()
            variables.update(ANTHROPIC_BASE_URL=model.origin, ANTHROPIC_API_KEY=model.anthropic.key)
            variables["SHELLHAND_MODEL_API"] = "anthropic"
            return
        variables.pop("SHELLHAND_MODEL_API", None)
        model.profile = server()
        variables["OPENAI_BASE_URL"] = model.origin + server.path

    return change


@pytest.fixture(params=[*SERVERS, Anthropic, OlderAnthropic], ids=lambda server: server.__name__)
def server(request, use):
    use(request.param)


async def asked(held, chat, question):
    await until(lambda: held.asked.is_set() or "x" in question.emoji)
    assert held.asked.is_set(), chat.messages[-1].shown


@pytest.mark.slow
async def test_steps_steering_a_stop_and_a_restart(server, serve, slack, model):
    bot = await serve()
    thinking = Held(run("echo four"))
    model.script(Says(text="Looking.") + run("echo one"), run("echo two") + run("echo three"), thinking, done("First."))
    question = await slack.ask("look")
    await asked(thinking, slack, question)
    await slack.ask("and be quick", thread=question)
    thinking.release.set()
    assert await slack.outcome(question) == YES
    assert [result.split()[0] for result in model.requests[-1].results[:3]] == ["one", "two", "three"]
    assert "be quick" in model.requests[-1].said[-1]

    model.script(run("echo five"), stopped := Held(), Says(text="Second."))
    second = await slack.ask("more", thread=question)
    await asked(stopped, slack, second)
    await slack.say("!stop", thread=question)
    await slack.outcome(second)
    await bot.aclose()

    await serve()
    assert await slack.outcome(await slack.ask("so?", thread=question)) == YES
    await slack.reply(question, "Second.")
    assert THINKING not in "".join(reply.shown for reply in slack.replies(question))


async def test_a_follow_up_an_overflow_and_a_limit(server, converse, model, fake_sandbox):
    fake_sandbox.script("cat story", "the quick brown fox jumps over\n" * 200)
    model.context_limit = 11_000
    say = await converse("max_steps = 3")
    model.script(run("cat story"), Says(text="First."))
    assert (await say("read")).text == "First."
    model.script(run("cat story"), run("echo one"), run("echo two"), Says(text="Half."))
    ending = await say("again")
    assert ("max_steps" in ending.text, ending.so_far) == (True, "Half.")
    assert any(len(request.text) > model.context_limit for request in model.requests)
    model.script(done("Whole."))
    assert (await say("!continue")).text == "Whole."


async def test_a_picture_from_a_person_and_one_from_the_sandbox(server, converse, model, fake_sandbox):
    say = await converse()
    fake_sandbox.get("console:test").files["/root/plot.png"] = picture("red")
    model.script(call("view", {"path": "plot.png"}) + run("echo one"), done("Seen."))
    assert (await say("look", files={"shot.png": picture("blue")})).text == "Seen."
    last = model.requests[-1]
    assert len(blocks_in(last, "image") if last.is_for_anthropic else last.pictures) == 2


@pytest.mark.slow
async def test_a_thread_goes_on_with_each_other_server(use, serve, slack, model):
    slack.burst = 1000
    first = None
    for server in [*SERVERS, Anthropic, Gemini, OlderAnthropic, Mistral]:
        use(server)
        bot = await serve()
        model.script(run("echo one") + run("echo two"), done("ok"))
        question = await slack.ask("go on", thread=first)
        first = first or question
        assert await slack.outcome(question) == YES, slack.messages[-1].shown
        await bot.aclose()
    assert len(model.requests[-1].results) > 3 * len(SERVERS)


async def test_a_quirk_costs_one_refusal(use, converse, model):
    use(Mistral)
    say = await converse()
    model.script(*[done("ok")] * 4)
    assert [(await say("go")).text for _ in range(4)] == ["ok"] * 4
    assert len(model.requests) == 5


async def test_words_that_were_put_in_the_models_mouth_are_no_answer(use, converse, model):
    use(Mistral)
    say = await converse()
    model.script(done("one"), lambda seen: Says(text=replies_in(seen)[-1]["content"]), done("two"))
    assert [(await say("go")).text for _ in range(2)] == ["one", "two"]


async def test_reasoning_goes_back_unchanged_also_when_empty(use, converse, model):
    use(DeepSeek)
    model.script(run("echo one"), run("echo two"), done("ok"))
    await (await converse())("go")
    assert [message["reasoning_content"] for message in replies_in(model.requests[-1])] == [THINKING, ""]
    assert len(model.requests) == 3


async def test_a_signature_goes_back_with_its_call(use, converse, model):
    use(Gemini)
    model.script(run("echo one") + run("echo two"), done("ok"))
    assert ((await (await converse())("go")).text, len(model.requests)) == ("ok", 2)


async def test_a_named_api_is_kept_and_the_error_names_the_other(use, converse, variables):
    use(Azure)
    variables["SHELLHAND_MODEL_API"] = "chat"
    assert "SHELLHAND_MODEL_API=responses" in (await (await converse())("go")).text


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "registry.ollama.ai/library/gemma3:4b does not support tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        (500, "tools param requires --jinja flag"),
        (404, "No endpoints found that support tool use."),
    ],
)
async def test_a_model_with_no_tool_calling_gets_the_text_format(use, converse, model, status, words):
    model.profile.refusal = lambda seen: error(status, words) if "tools" in seen.body else None
    model.script(Says(text="Action: run\nInput: echo one"), Says(text="Final answer: ok"))
    assert ((await (await converse())("go")).text, len(model.requests)) == ("ok", 3)


@pytest.mark.slow
async def test_reasoning_is_never_printed(use, shellhand, model, variables, image):
    use(OpenRouter)
    secret = variables["OPENAI_API_KEY"]
    model.profile.dress = lambda message: message.update(reasoning_content=secret, reasoning_details=[{"text": secret}])
    model.script(call("nothing", {}), done("ok"))
    programs = [await shellhand("ask", "--json", "go"), await shellhand("log", "--json")]
    assert (json.loads(programs[0].stdout.splitlines()[-1])["text"], secret in model.requests[-1].text) == ("ok", True)
    assert [(program.status, secret in program.stdout) for program in programs] == [(0, False)] * 2


@pytest.mark.parametrize(
    ("given", "api", "base"),
    [
        ("https://eu.api.openai.com/v1", "responses", "https://eu.api.openai.com/v1/"),
        ("https://acme.openai.azure.com", "responses", "https://acme.openai.azure.com/openai/v1/"),
        ("https://a.services.ai.azure.com/openai/v1/", "responses", "https://a.services.ai.azure.com/openai/v1/"),
        ("https://gateway/openai/responses?api-version=1", "responses", "https://gateway/openai/?api-version=1"),
        (
            "https://gateway/openai/deployments/x",
            "chat",
            "https://gateway/openai/deployments/x/?api-version=2024-10-21",
        ),
        ("http://localhost:1234/v1/chat/completions", "chat", "http://localhost:1234/v1/"),
    ],
)
def test_any_address_that_a_provider_shows_will_do(given, api, base):
    access = environment_model(Settings.parse({"OPENAI_BASE_URL": given}))
    assert (access.api, str(base_url_for(api, access.url))) == (api, base)


async def test_the_server_is_reached_through_the_companys_proxy(
    converse, model, variables, stack, tmp_path, monkeypatch
):
    proxy = await stack.enter_async_context(CompanyProxy(tmp_path, password="sesame-42"))
    variables["OPENAI_BASE_URL"] = proxy.publish("model.test", model) + "/v1"
    proxy.apply(monkeypatch)
    model.script(done("ok"))
    assert (await (await converse())("go")).text == "ok"
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "set SSL_CERT_FILE" in (await (await converse())("go")).text
