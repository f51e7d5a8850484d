"""What only Discord has, and the two platforms side by side."""

import aiohttp
import pytest
from aiohttp import web

from bots.app.wiring import Wiring
from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.env_file import read_env_file
from core.settings.environment import Settings
from tests.fakes.chat import BOT
from tests.fakes.discord_server import BOT_ROLE, CHANNELS, GUILD, IDS, OPS_ROLE, TOKEN
from tests.fakes.model import Held, done, run
from tests.support import free_port, until


async def test_a_mention_of_its_role_counts_and_the_text_arrives_as_typed(serve, discord, model):
    await serve()
    model.script(done("ok"))
    await discord.say("@everyone hello")
    text = f"tell <@{IDS['UBOB']}> in <#201> <:ok:1> <https://example.com> `<@302>` && a<b " + "x" * 200
    await discord.reply(await discord.say(f"<@&{BOT_ROLE}> {text}"), "ok")
    [request] = model.requests
    assert request.said[0].startswith("alice: tell @bob in #c1 :ok: https://example.com `<@302>` && a<b x")


async def test_other_servers_and_system_messages_are_ignored(serve, discord, model):
    await serve()
    model.script(done("ok"))
    await discord.ask("from elsewhere", channel="ELSEWHERE")
    await discord.ask("pinned", type=6)
    await discord.outcome(await discord.ask("from here"))
    assert [request.said for request in model.requests] == [["alice: from here"]]


async def test_users_and_approvers_take_roles_also_in_direct_messages(serve, discord, model):
    await serve(f'[channels."discord:*"]\nusers = [{OPS_ROLE}]')
    model.script(run("rm -rf x"), done("over"))
    await discord.reply(await discord.ask("hi"), "alice: you are not allowed")
    question = await discord.say("clean", channel="D1", user="UBOB")
    card = await discord.card(question)
    assert "Who may approve: @ops." in card.shown
    await discord.react(card, "white_check_mark", "UBOB")
    await discord.reply(question, "over")


async def test_a_forum_post_is_its_own_thread_in_the_forums_sandbox(serve, discord, model):
    await serve()
    model.script(done("ok"))
    post = await discord.ask("help", channel="FORUM")
    assert await discord.outcome(post) == "white_check_mark"
    await discord.say("!status", thread=post)
    await discord.reply(post, f"Channel: discord:{CHANNELS['FORUM']}")


async def test_an_archived_thread_gets_its_result_as_a_new_message(serve, discord, model):
    await serve()
    model.script(run("rm -rf x; echo $((6 * 7))"), done("over"))
    question = await discord.ask("clean")
    card = await discord.card(question)
    discord.archived.add(question.id)
    await discord.react(card, "white_check_mark")
    await discord.outcome(question)
    _, decided, step, _ = (reply.shown for reply in discord.replies(question))
    assert (decided.startswith("✅ Approved"), "42" in step) == (True, True)


async def test_a_deleted_thread_is_not_opened_again(serve, discord, model):
    await serve()
    model.script(run("true"), held := Held(done("unheard")), done("next"))
    question = await discord.ask("work")
    await discord.reply(question, "exit 0")
    await discord.delete_thread(question)
    await discord.reply(await discord.say("!help"), "!stop")
    held.release.set()
    await discord.outcome(question)
    assert question.id not in discord.threads


async def test_a_thread_that_a_restart_kept_it_from_opening_is_opened(serve, discord, model):
    bot = await serve()
    model.script(held := Held(), done("after all"))
    question = await discord.ask("think")
    await held.asked.wait()
    await bot.aclose()
    await serve()
    await discord.reply(question, "after all")


async def test_where_it_may_not_open_threads_it_answers_in_the_channel(serve, discord, model):
    discord.permissions &= ~(1 << 35)
    await serve()
    model.script(done("here"))
    await discord.outcome(await discord.ask("hi"))
    assert [(each.channel, each.shown) for each in discord.messages if each.user == BOT] == [("201", "Answer\nhere")]


@pytest.mark.parametrize(
    ("changes", "fake", "words"),
    [
        ({"DISCORD_TOKEN": "wrong"}, {}, "refused DISCORD_TOKEN"),
        ({"DISCORD_GUILDS": ""}, {}, r"DISCORD_GUILDS is not set.*100 \(Test server\), 101 \(Other server\)"),
        ({"DISCORD_GUILDS": "100, 999"}, {}, "not in the server 999"),
        ({}, {"allows_message_content": False}, "Message Content Intent"),
        ({}, {"permissions": 309237746752 - 64 - 32768}, "In Test server, the bot lacks Add Reactions, Attach Files"),
    ],
)
async def test_what_is_missing_is_named(discord, variables, changes, fake, words):
    vars(discord).update(fake)
    settings = Settings.parse({name: value for name, value in (variables | changes).items() if value})
    with pytest.raises(SettingsError, match=words):
        await Wiring(settings, Channels.parse("")).platforms()[-1].check()


@pytest.mark.parametrize("down", ["slack", "discord"])
async def test_one_platform_being_down_does_not_affect_the_other(serve, slack, discord, model, variables, down):
    variables["PORT"] = str(free_port())
    broken, working = (slack, discord) if down == "slack" else (discord, slack)
    login = broken.faults["auth.test" if down == "slack" else "login"]
    login += [web.Response(status=503) for _ in range(50)]
    await serve()
    model.script(done("one"), done("two"))
    await working.reply(await working.ask("hi"), "one")
    async with aiohttp.request("GET", f"http://127.0.0.1:{variables['PORT']}/healthz") as health:
        assert (health.status, await health.json()) == (
            503,
            {down: "disconnected", working.platform: "ok", "database": "ok"},
        )
    login.clear()
    await until(lambda: broken.sockets)
    await broken.reply(await broken.ask("hi"), "two")


async def test_setup_gives_the_invite_link_and_saves_the_servers_and_roles(shellhand, discord, tmp_path):
    (tmp_path / "shellhand.toml").write_text("[defaults]\nmax_steps = 9")
    program = await shellhand("setup", "discord", stdin=f"{TOKEN}\n1\nops\n".encode())
    assert program.stdout == "https://discord.com/oauth2/authorize?client_id=400&scope=bot&permissions=309237746752\n"
    assert 0 < program.stderr.find("Install Link to None") < program.stderr.find("Public Bot off")
    assert read_env_file(tmp_path / ".env") == {"DISCORD_TOKEN": TOKEN, "DISCORD_GUILDS": GUILD}
    channels = Channels.load(None)
    assert (channels["discord:201"].users, channels["discord:201"].max_steps) == ((OPS_ROLE,), 9)
    assert channels["slack:C1"].users is None


async def test_a_global_rate_limit_passes(serve, discord, model):
    await serve()
    discord.faults["react"] += [discord.fault("global 429")]
    model.script(done("after it"))
    await discord.reply(await discord.ask("hi"), "after it")


async def test_a_token_that_is_reset_while_it_serves_is_named(launch, discord, model, image):
    bot = await (await launch("serve")).ready()
    assert "members with Manage Server" in bot.stderr
    await discord.sockets[-1].close(code=4004)
    assert (await bot.ended()).status == 2
    assert "refused DISCORD_TOKEN" in bot.stderr


async def test_an_old_message_of_its_own_is_not_taken_for_a_lost_post(serve, discord, model):
    await serve()
    discord.write("from an earlier install", user=BOT, channel="D1").id = str(10**18)
    discord.faults["post"] += [discord.fault("500")]
    model.script(done("new"))
    await discord.reply(await discord.say("hi", channel="D1"), "new")


async def test_a_question_that_is_deleted_early_spills_nothing_into_the_channel(serve, discord, model):
    await serve()
    model.script(held := Held(run("true")), done("unheard"), done("next"))
    question = await discord.ask("oops")
    await held.asked.wait()
    discord.messages.remove(question)
    held.release.set()
    await until(lambda: len(model.requests) == 2)
    await discord.outcome(await discord.ask("again"))
    assert [each.shown for each in discord.messages if each.user == BOT] == ["Answer\nnext"]
