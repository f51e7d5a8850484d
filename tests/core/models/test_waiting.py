"""A wait for the model is told, and has an end."""

import pytest

from bots.cli.doctor_model import check_model
from core.errors import ModelError
from core.ports.model import ENVIRONMENT_MODEL
from tests.fakes.model import PADDING, Held, Says, done, error, run
from tests.fakes.model_servers import Mistral

pytestmark = pytest.mark.usefixtures("fake_sandbox")


def notices(chat, question):
    return [reply for reply in chat.replies(question) if "Waiting for the model" in reply.shown]


async def test_the_thread_is_told_once_that_the_model_is_slow(serve, slack, model, tune):
    tune(model_notice_seconds=0)
    await serve()
    model.script(slow := Held(run("true")), run("echo one"), done("ok"))
    question = await slack.ask("go")
    await slack.reply(question, "slow to answer")
    slow.release.set()
    await slack.reply(question, "ok")
    assert len(notices(slack, question)) == 1


async def test_a_long_pause_is_told_with_its_cause_and_a_stop_ends_it(serve, slack, model, tune):
    tune(model_notice_seconds=3600)
    await serve()
    model.script(error(429, "Slow down.", headers={"Retry-After": "60"}))
    question = await slack.ask("go")
    assert "Slow down." in (await slack.reply(question, "trying again")).shown
    await slack.say("!stop", thread=question)
    assert (await slack.outcome(question), len(model.requests)) == ("black_square_for_stop", 1)


@pytest.mark.slow
async def test_a_console_keeps_the_wait_out_of_the_answer(shellhand, model, tune, image):
    tune(model_notice_seconds=3600)
    model.script(error(429, headers={"Retry-After": "2"}), done("ok"))
    program = await shellhand("ask", "go")
    assert (program.stdout, "Waiting for the model" in program.stderr) == ("ok\n", True)


async def test_padding_does_not_keep_a_try_alive(converse, model, tune):
    tune(model_timeout_seconds=0.5)
    model.script(PADDING, *[done("ok")] * 5)
    assert (await (await converse())("go")).text == "ok"


async def test_max_seconds_ends_the_wait(converse, model, tune):
    tune(model_grace_seconds=0)
    model.script(Held())
    ending = await (await converse("max_seconds = 1"))("go")
    assert (ending.type, "(max_seconds)" in ending.text, "!continue" in ending.text) == ("failed", True, True)


@pytest.mark.slow
async def test_summing_up_has_an_end_too(converse, model, tune):
    tune(model_sum_up_seconds=0)
    model.script(run("echo found"), Held())
    ending = await (await converse("max_steps = 1\nmax_seconds = 4"))("go")
    assert ("max_steps" in ending.text, "found" in ending.so_far) == (True, True)


class TestDoctor:
    @pytest.fixture
    def check(self, wire, model, variables):
        variables["SHELLHAND_MODEL_API"] = "chat"
        return lambda: check_model(wire(""), ENVIRONMENT_MODEL)

    async def test_it_plays_two_steps_and_a_follow_up(self, check, model):
        model.profile = Mistral()
        model.script(run("mkdir check"), run("touch check/file"), done("ready"))
        assert "2 steps and a follow-up" in await check()
        assert (len(model.requests[-1].results), len(model.requests[-1].said)) == (3, 2)

    async def test_it_finds_a_server_that_refuses_a_second_step(self, check, model):
        model.script(run("mkdir check"), error(400, "No results, please."))
        with pytest.raises(ModelError, match="No results, please"):
            await check()

    async def test_words_alone_pass(self, check, model):
        model.script(Says(text="ready"))
        assert "answers" in await check()

    @pytest.mark.parametrize(
        ("reply", "words"),
        [(Held, "did not answer within"), (lambda: error(503, "Loading.", {"Retry-After": "60"}), "Loading")],
    )
    async def test_it_does_not_wait_for_long(self, check, model, tune, reply, words):
        tune(doctor_reply_seconds=1)
        model.script(reply())
        with pytest.raises(ModelError, match=words):
            await check()
