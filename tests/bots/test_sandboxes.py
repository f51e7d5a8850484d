"""What a thread and its model are told of the channel's sandbox."""

import pytest

from tests.fakes.mirror import Site
from tests.fakes.model import call, done, run
from tests.support import Sleep

YES, NO = "white_check_mark", "x"


@pytest.mark.real_sandbox
async def test_reset_waits_for_approval_even_where_nothing_else_does(serve, slack):
    await serve('ask = "never"')
    await slack.outcome(await slack.say("!run touch file"))
    for vote, files in ((NO, "1"), (YES, "0")):
        request = await slack.say("!reset")
        card = await slack.card(request)
        assert "deletes its files" in card.shown
        await slack.react(card, vote)
        assert await slack.outcome(request) == vote
        await slack.reply(await slack.say("!run ls | wc -l"), f"\n{files}\n")


async def test_the_model_cannot_reset(serve, slack, model):
    await serve('ask = "never"')
    model.script(call("reset", {}), done("over"))
    await slack.outcome(await slack.ask("start afresh"))
    assert "Unknown tool 'reset'" in model.requests[-1].results[0]


@pytest.mark.real_sandbox
async def test_a_refused_host_is_named_to_the_thread_and_the_model(serve, slack, model, stack, tmp_path):
    site = await stack.enter_async_context(Site(tmp_path))
    await serve('network = ["example.test"]')
    model.script(run(f"curl -s {site.origin} >/dev/null"), call("search", {"query": "a secret"}), done("over"))
    question = await slack.ask("fetch it")
    assert await slack.outcome(question) == YES
    fetched, searched = model.requests[-1].results
    for told in (fetched, slack.replies(question)[0].shown):
        assert f"blocked: {site.host}:{site.port}" in told
        assert "network" in told
    assert "may not search the web" in searched


@pytest.mark.real_sandbox
async def test_a_passed_variable_is_masked_everywhere(serve, slack, model, variables, tmp_path):
    variables["DB_SECRET"] = "plain-walrus"
    (tmp_path / "setup.sh").write_text("echo $DB_SECRET; [ -e tried ] || { touch tried; false; }")
    await serve('env = ["DB_SECRET"]\nsetup = "setup.sh"')
    await slack.reply(await slack.say("!run true"), "set-up script failed")
    model.script(run("echo $DB_SECRET ${#DB_SECRET}"), done("over"))
    await slack.reply(question := await slack.ask("show it"), " 12\n")
    await slack.outcome(question)
    assert "walrus" not in "".join([*(message.shown for message in slack.messages), model.requests[-1].text])
    assert not any(b"walrus" in path.read_bytes() for path in tmp_path.glob("home/*.db*"))


async def test_nothing_runs_under_a_rule_that_cannot_be_enforced(shellhand, slack, model, team_host, tmp_path):
    (tmp_path / "shellhand.toml").write_text(f'[defaults]\n{team_host.toml()}network = "none"')
    for program in (await shellhand("serve"), await shellhand("ask", "!run true")):
        assert (program.status, "can't be enforced on a team's own host" in program.stderr) == (2, True)


@pytest.mark.real_sandbox
async def test_a_passed_variable_never_alters_a_persons_command(serve, slack, variables):
    variables["BRANCH"] = "main"
    await serve('env = ["BRANCH"]')
    await slack.reply(await slack.say("!run echo domain; echo main | rev"), "\ndomain\nniam\n")


@pytest.mark.real_sandbox
async def test_a_long_set_up_is_mentioned_and_can_be_stopped(serve, slack, model, tmp_path, tune):
    tune(sandbox_notice_seconds=0.1)
    (tmp_path / "setup.sh").write_text(f"[ -e tried ] || {{ touch tried; {(sleep := Sleep())}; }}")
    await serve('setup = "setup.sh"')
    model.script(run("true"))
    await slack.reply(question := await slack.ask("go"), "its set-up script")
    await sleep.started()
    await slack.say("!stop", thread=question)
    await slack.reply(question, str(sleep))
    assert (sleep.count, await slack.outcome(await slack.say("!run true"))) == (0, YES)


@pytest.mark.real_sandbox
async def test_a_failed_set_up_names_the_refused_host_and_a_person_still_gets_in(serve, slack, model, tmp_path):
    (tmp_path / "setup.sh").write_text("curl -sf http://example.test/")
    await serve('setup = "setup.sh"\nnetwork = "none"')
    model.script(run("true"))
    await slack.reply(await slack.ask("go"), "blocked: example.test:80")
    await slack.reply(await slack.say("!run echo $((6 * 7))"), "42")


@pytest.mark.real_sandbox
async def test_a_task_is_told_of_a_reset_and_the_set_up_runs_before_its_next_step(serve, slack, model, tmp_path):
    (tmp_path / "setup.sh").write_text("touch prepared")
    await serve('setup = "setup.sh"')
    model.script(run("rm -rf old; ls"), done("over"))
    card = await slack.card(question := await slack.ask("go"))
    await slack.react(await slack.card(reset := await slack.say("!reset", user="UBOB")), YES)
    await slack.outcome(reset)
    await slack.react(card, YES)
    await slack.outcome(question)
    assert ("prepared" in model.requests[-1].results[0], "bob asked for a reset" in model.requests[-1].text) == (
        True,
        True,
    )
