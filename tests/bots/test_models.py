"""A channel with several models: Anthropic's first, and OpenAI's as its spare."""

import json
from pathlib import Path

import pytest

from tests.fakes.anthropic import blocks_in, overloaded, refuse
from tests.fakes.model import Held, Says, done, error, run
from tests.fakes.model_servers import THINKING
from tests.support import until

YES = "white_check_mark"
SPARE_KEY = "a-spare-key-0123456789"


@pytest.fixture
def both(model, variables, tune):
    """Returns the lines for the settings file. The environment names no model."""
    tune(model_first_retry_seconds=0.001)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "SHELLHAND_MODEL_API"):
        del variables[name]
    variables |= {"MAIN_KEY": model.anthropic.key, "SPARE_KEY": SPARE_KEY}
    return f"""model = ["main", "spare"]
        [models.main]
        name = "claude-sonnet-5-6"
        api = "anthropic"
        url = "{model.origin}"
        key_env = "MAIN_KEY"
        [models.spare]
        name = "gpt-6.2-sol"
        api = "responses"
        url = "{model.url}"
        key_env = "SPARE_KEY"
    """


def asked(model):
    """Returns A for each request to Anthropic's API, and O for each to OpenAI's."""
    return "".join("A" if seen.is_for_anthropic else "O" for seen in model.requests)


def told(chat, question):
    return [reply.shown for reply in chat.replies(question) if "so I go on with" in reply.shown]


async def test_from_anthropic_to_openai_and_back_in_one_thread(both, serve, chat, model, either_database):
    await serve(both)
    model.script(run("echo one"), *(overloaded() for _ in range(3)), run("echo two"), run("echo three"), done("First."))
    question = await chat.ask("go")
    assert await chat.outcome(question) == YES
    [notice] = told(chat, question)
    assert all(words in notice for words in ("main failed", "with spare", "Overloaded"))
    spares = model.requests[-1]
    assert (THINKING in spares.text, "signature" in spares.text, len(spares.results)) == (False, False, 3)
    assert spares.headers["Authorization"] == f"Bearer {SPARE_KEY}"

    model.script(done("Second."))
    assert await chat.outcome(await chat.ask("again", thread=question)) == YES
    assert asked(model) == "AAAAOOOA"
    back = model.requests[-1]
    assert (len(blocks_in(back, "thinking")), "encrypted_content" in back.text, len(back.results)) == (2, False, 4)

    await chat.say("!cost", thread=question)
    cost = (await chat.reply(question, "This channel in all")).shown
    assert ("gpt-6.2-sol: 330 tokens · $" in cost, "claude-sonnet-5-6: " in cost) == (True, True)


@pytest.mark.parametrize(
    ("failures", "order"),
    [
        (lambda: [refuse(400, "Your credit balance is too low")], "AOO"),
        (lambda: [refuse(401, "invalid x-api-key")], "AOO"),
        (lambda: [refuse(429, "rate limit", headers={"retry-after": "50"})], "AOO"),
        (lambda: [Says(stop_reason="refusal")], "AOO"),
        (lambda: [Says(), Says()], "AAOO"),
    ],
)
async def test_each_kind_of_failure_moves_on_without_a_long_wait(both, serve, slack, model, failures, order):
    await serve(both)
    model.script(*failures(), run("echo one"), done("ok"))
    question = await slack.ask("go")
    assert (await slack.outcome(question), asked(model), len(told(slack, question))) == (YES, order, 1)


async def test_a_broken_spare_does_not_cost_the_first_model_its_tries(both, serve, slack, model):
    await serve(both)
    model.script(*(overloaded() for _ in range(3)), error(401), *(overloaded() for _ in range(5)), done("ok"))
    question = await slack.ask("go")
    assert (await slack.outcome(question), asked(model), told(slack, question)) == (YES, "AAAOAAAAAA", [])


async def test_when_all_fail_each_cause_is_named_with_its_setting(both, serve, slack, model):
    await serve(both)
    model.script(refuse(401, "invalid x-api-key"), error(404, "no such model"))
    failure = (await slack.reply(await slack.ask("go"), "Every model failed")).shown
    assert ("Check MAIN_KEY" in failure, "models.spare.name" in failure) == (True, True)


async def test_models_that_fail_in_turn_are_told_of_once_each(both, serve, slack, model):
    await serve(both)
    model.script(*(reply for number in range(4) for reply in (error(402), run(f"echo {number}"))), done("ok"))
    question = await slack.ask("go")
    assert (await slack.outcome(question), asked(model), len(told(slack, question))) == (YES, "AOOAAOOAA", 2)


async def test_a_task_stays_with_its_spare_after_a_restart(both, serve, slack, model):
    bot = await serve(both)
    model.script(error(402), run("echo one"), held := Held(), done("ok"))
    question = await slack.ask("go")
    await held.asked.wait()
    await bot.aclose()
    await serve(both)
    assert (await slack.outcome(question), asked(model)) == (YES, "AOOO")


async def test_a_thread_picks_its_own_model(both, serve, chat, model):
    await serve(both)
    model.script(done("one"), done("two"), done("three"))
    question = await chat.ask("go")
    await chat.outcome(question)
    for command, reply in [
        ("!model", "This thread uses main (claude-sonnet-5-6).\nIf that fails: spare (gpt-6.2-sol)."),
        ("!model opus", "This channel has no model opus."),
        ("!model Spare", "This thread now uses the model spare."),
        ("!status", "Model: spare (gpt-6.2-sol), then main (claude-sonnet-5-6)"),
    ]:
        await chat.say(command, thread=question)
        await chat.reply(question, reply)
    await chat.outcome(await chat.ask("again", thread=question))
    await chat.outcome(await chat.ask("elsewhere"))
    assert asked(model) == "AOA"


async def test_a_channel_with_no_model_is_told_so_and_gets_no_local_one(both, serve, slack, model):
    await serve(f'[channels."slack:C2"]\n{both}')
    await slack.reply(await slack.ask("go"), "No model is set for this channel")
    model.script(done("ok"))
    assert await slack.outcome(await slack.ask("go", channel="C2")) == YES


async def test_a_models_key_is_masked(both, serve, slack, model, fake_sandbox):
    await serve(both)
    fake_sandbox.script("cat leak", f"it is {SPARE_KEY}\n")
    model.script(run("cat leak"), done("ok"))
    await slack.outcome(await slack.ask("go"))
    assert model.requests[-1].results == ["it is [secret]\n[exit 0]"]


@pytest.mark.slow
async def test_the_commands_know_the_models(both, shellhand, model, image):
    Path("shellhand.toml").write_text(f"[defaults]\n{both}")
    model.script(error(402), done("ok"))
    program = await shellhand("ask", "go")
    assert (program.stdout, "go on with spare" in program.stderr) == ("ok\n", True)
    [entry] = map(json.loads, (await shellhand("log", "--json")).stdout.splitlines())
    assert (entry["kind"], "main failed" in entry["text"]) == ("model", True)
    assert "main failed" in (await shellhand("log")).stdout
    assert "main failed" in (await shellhand("export", "console:main")).stdout

    model.script(done("ready"), error(401))
    report = (await shellhand("doctor")).stdout
    assert ("✓ Model (main)" in report, "✗ Model (spare)" in report) == (True, True)


@pytest.mark.slow
async def test_a_change_of_model_applies_with_no_restart(both, launch, slack, model, image, tune):
    tune(reload_poll_seconds=0.02)
    file = Path("shellhand.toml")
    file.write_text(f"[defaults]\n{both}")
    bot = await launch("serve")
    await until(lambda: "ready" in bot.stderr)
    file.write_text(f"[defaults]\n{both}".replace("SPARE_KEY", "NO_SUCH_KEY"))
    await until(lambda: "NO_SUCH_KEY, which is not set" in bot.stderr)
    file.write_text(f"[defaults]\n{both}".replace("claude-sonnet-5-6", "claude-opus-5-6"))
    await until(lambda: "settings reloaded" in bot.stderr)
    model.script(done("ok"))
    await slack.outcome(await slack.ask("go"))
    assert model.requests[-1].body["model"] == "claude-opus-5-6"
