"""What a thread and its model are told of the channel's sandbox."""

from tests.fakes.mirror import Site
from tests.fakes.model import call, done, run

YES, NO = "white_check_mark", "x"


async def test_reset_waits_for_approval_even_where_nothing_else_does(serve, chat):
    await serve('ask = "never"')
    await chat.outcome(await chat.say("!run touch file"))
    for vote, files in ((NO, "1"), (YES, "0")):
        request = await chat.say("!reset")
        card = await chat.card(request)
        assert "deletes its files" in card.shown
        await chat.react(card, vote)
        assert await chat.outcome(request) == vote
        await chat.reply(await chat.say("!run ls | wc -l"), f"\n{files}\n")


async def test_the_model_cannot_reset(serve, slack, model):
    await serve('ask = "never"')
    model.script(call("reset", {}), done("over"))
    await slack.outcome(await slack.ask("start afresh"))
    assert "Unknown tool 'reset'" in model.requests[-1].results[0]


async def test_a_refused_host_is_named_to_the_thread_and_the_model(serve, chat, model, stack, tmp_path):
    site = await stack.enter_async_context(Site(tmp_path))
    await serve('network = ["example.test"]')
    model.script(run(f"curl -s {site.origin} >/dev/null"), call("search", {"query": "a secret"}), done("over"))
    question = await chat.ask("fetch it")
    assert await chat.outcome(question) == YES
    fetched, searched = model.requests[-1].results
    for told in (fetched, chat.replies(question)[0].shown):
        assert f"blocked: {site.host}:{site.port}" in told
        assert "network" in told
    assert "may not search the web" in searched


async def test_a_passed_variable_is_masked_everywhere(serve, chat, model, variables, tmp_path):
    variables["DB_WORD"] = "plain-walrus"
    (tmp_path / "setup.sh").write_text("echo $DB_WORD; [ -e tried ] || { touch tried; false; }")
    await serve('env = ["DB_WORD"]\nsetup = "setup.sh"')
    await chat.reply(await chat.say("!run true"), "set-up script failed")
    model.script(run("echo $DB_WORD ${#DB_WORD}"), done("over"))
    await chat.reply(question := await chat.ask("show it"), " 12\n")
    await chat.outcome(question)
    assert "walrus" not in "".join([*(message.shown for message in chat.messages), model.requests[-1].text])
    assert not any(b"walrus" in path.read_bytes() for path in tmp_path.glob("home/*.db*"))


async def test_start_up_names_what_cannot_be_enforced(launch, shellhand, slack, model, team_host, tmp_path):
    (tmp_path / "shellhand.toml").write_text(f'[defaults]\n{team_host.toml()}network = "none"\nmemory_mb = 500')
    for program in (await (await launch("serve")).ready(), await shellhand("ask", "!run true")):
        assert "network, memory_mb can't be enforced on a team host" in program.stderr
