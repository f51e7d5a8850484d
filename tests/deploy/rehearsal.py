"""What every deployment must do."""

from tests.fakes.model import done, run
from tests.support import until


def write_settings(folder, variables, defaults=""):
    """Writes `.env` and `shellhand.toml`. GREETING gets into a sandbox only if the bot reads both."""
    lines = (f"{name}={value}\n" for name, value in {**variables, "GREETING": "'good morning'"}.items())
    (folder / ".env").touch(mode=0o600)
    (folder / ".env").write_text("".join(lines))
    (folder / "shellhand.toml").write_text(f'[defaults]\nenv = ["GREETING"]\n{defaults}')


def variables_for(slack, model):
    return {**slack.variables, "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test-model-key"}


async def answers_across_a_restart(running, slack, model):
    """`running` returns a context in which the deployment is up."""
    model.script(run('echo "$GREETING, $((6 * 7))" | tee ~/note'), done("It is noted."))
    async with running():
        await until(lambda: slack.sockets)
        question = await slack.ask("take a note")
        await _expect_answer(slack, question, "It is noted.")
    [noted] = model.requests[-1].results
    assert "good morning, 42" in noted
    await until(lambda: not slack.sockets)

    model.script(run("tr a-z A-Z < ~/note"), done("It is still there."))
    async with running():
        await until(lambda: slack.sockets)
        await _expect_answer(slack, await slack.ask("read it out", thread=question), "It is still there.")
    results = model.requests[-1].results
    assert results[0] == noted, "The database has lost the thread."
    assert "GOOD MORNING, 42" in results[-1], "The sandbox has lost its files."


async def _expect_answer(slack, question, answer):
    assert await slack.outcome(question) == "white_check_mark", [reply.shown for reply in slack.replies(question)]
    await slack.reply(question, answer)
