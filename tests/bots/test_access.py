"""Only the team gets in, and what is private stays so."""

import json

import pytest

from tests.fakes.discord_server import GUILD, OPS_ROLE
from tests.fakes.model import Held, done, keys, run
from tests.support import until

YES = "white_check_mark"
WHERE = "!run echo at=$(whoami) stage=$STAGE."
ON_THE_HOST, PLAIN = "at=agent stage=live.", "at=root stage=."


@pytest.fixture
def team_settings(team_host, variables):
    variables["STAGE"] = "live"
    return f'{team_host.toml()}env = ["STAGE"]\n'


async def test_with_no_users_a_stranger_who_joins_a_server_can_do_nothing(serve, discord, model):
    await serve()
    for channel in ("C1", "D1"):
        refusal = await discord.reply(
            await discord.say("!run touch file", user="UDAVE", channel=channel), "not allowed"
        )
        assert "Ask the server's owner" in refusal.shown
    model.script(run("rm -rf old; ls"), done("over"))
    card = await discord.card(question := await discord.ask("clean up", user="UALICE"))
    assert "Who may approve: the owner and those with Manage Server, such as @alice." in card.shown
    await discord.react(card, YES, "UDAVE")
    await discord.reply(question, "not allowed to approve")
    await discord.react(card, YES, "UCAROL")
    await discord.outcome(question)
    assert (card.shown.split("\n")[0], model.requests[-1].results) == (
        "✅ Approved by @carol",
        ["(no output)\n[exit 0]"],
    )


async def test_a_servers_own_id_stands_for_everyone(serve, discord):
    await serve(f"users = [{GUILD}]")
    assert await discord.outcome(await discord.say("!run true", user="UDAVE")) == YES


@pytest.mark.parametrize("place", ["D1", "HIDDEN"])
async def test_a_private_place_gets_a_plain_sandbox_and_is_told(serve, chat, team_settings, place, either_database):
    await serve(team_settings)
    await chat.reply(await chat.say(WHERE), ON_THE_HOST)
    await chat.reply(request := await chat.say(WHERE, channel=place), PLAIN)
    assert "list its people in `users`" in (await chat.reply(request, "plain sandbox")).shown


async def test_a_group_message_stays_plain_after_a_restart(serve, slack, model, team_settings):
    bot = await serve(team_settings)
    model.script(held := Held(), run(WHERE.removeprefix("!run ")), done("over"))
    question = await slack.ask("where are you?", channel="G1")
    await held.asked.wait()
    await bot.aclose()
    await serve(team_settings)
    await slack.reply(question, PLAIN)


@pytest.mark.parametrize("more", ['users = ["UALICE"]', '[channels."slack:D1"]'])
async def test_a_listed_person_or_a_named_place_keeps_the_host(serve, slack, team_settings, more):
    await serve(team_settings + more)
    await slack.reply(await slack.say(WHERE, channel="D1"), ON_THE_HOST)


@pytest.mark.parametrize(("user", "found"), [("UBOB", ON_THE_HOST), ("UDAVE", PLAIN)])
async def test_letting_everyone_in_lists_nobody(serve, discord, team_settings, user, found):
    await serve(f"{team_settings}users = [{GUILD}, {OPS_ROLE}]")
    await discord.reply(await discord.say(WHERE, channel="D1", user=user), found)


async def test_a_private_threads_tasks_show_nowhere_else(serve, discord, model, fake_sandbox):
    await serve()
    private, sleep = discord.open_private_thread(), fake_sandbox.sleep()
    model.script(done("The salary is 7."), keys(rf"{sleep}\n", 60), about="salary")
    await discord.outcome(await discord.ask("the salary?", thread=private))
    assert "the files, the terminal and the notes are the channel's" in discord.replies(private)[0].shown
    await discord.ask("raise the salary", thread=private)
    await sleep.started()

    model.script(keys(r"ls\n"), done("over"), about="public")
    await discord.outcome(await discord.ask("public", user="UBOB"))
    assert "another task has the keyboard" in model.requests[-1].results[0]
    status = await discord.reply(await discord.say("!status"), "Tasks running")
    await discord.say("!status", thread=private)
    assert "raise the salary" in (await discord.reply(private, "Tasks running")).shown
    stopped = await discord.reply(await discord.say("!stop"), "Stopped 1 task")
    elsewhere = json.dumps(model.requests[-1].body) + status.shown + stopped.shown
    assert ("salary" in elsewhere, str(sleep) in elsewhere) == (False, False)


@pytest.mark.real_sandbox
async def test_keys_from_a_private_thread_are_kept_from_the_task_that_has_the_keyboard(serve, discord, model):
    await serve()
    model.script(keys(r"true\n"), held := Held(run("true")), done("over"))
    question = await discord.ask("public", user="UBOB")
    await held.asked.wait()
    await discord.outcome(await discord.say(r"!keys echo salary; clear\n", thread=discord.open_private_thread()))
    held.release.set()
    await discord.outcome(question)
    prompt = json.dumps(model.requests[-1].body)
    assert ("typed in the terminal" in prompt, "salary" in prompt) == (True, False)


async def test_a_channel_is_private_if_everyone_lacks_the_right_to_see_any(serve, discord, team_settings):
    discord.permissions_of_everyone = 0
    await serve(team_settings)
    await discord.reply(await discord.say(WHERE), PLAIN)


async def test_uploads_are_closed_to_other_accounts(serve, slack, model, team_host):
    await serve(team_host.toml())
    model.script(run("stat -c %a uploads uploads/*"), done("over"))
    await slack.outcome(await slack.ask("take it", files={"pay.csv": b"7"}))
    assert model.requests[-1].results == ["700\n700\n[exit 0]"]


@pytest.mark.parametrize("wrong", [{"DISCORD_GUILDS": ""}, {}])
async def test_a_wrong_setting_costs_no_login_to_the_gateway(shellhand, discord, model, variables, image, wrong):
    variables |= wrong
    discord.allows_message_content = bool(wrong)
    assert ((await shellhand("serve")).status, discord.logins) == (2, 0)


async def test_the_days_last_logins_are_spread_out(launch, discord, model, image):
    discord.logins_left = 8
    bot = await launch("serve")
    await until(lambda: "the next waits 30 minutes" in bot.stderr)
    assert (discord.logins, bot.process.returncode) == (0, None)


async def test_a_card_names_only_the_approvers_of_its_own_platform(serve, slack, discord, model):
    await serve(f'approvers = ["UBOB", "{discord.id_of("UCAROL")}"]')
    for chat, approver in ((slack, "UBOB"), (discord, "UCAROL")):
        model.script(run("rm -rf old"))
        card = await chat.card(await chat.ask("clean up"))
        assert f"Who may approve: @{approver[1:].lower()}." in card.shown
