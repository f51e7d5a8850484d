"""Discord behind a company's proxy or firewall."""

import pytest

from bots.discord.bot import DiscordBot
from core.errors import ChatUnavailableError
from core.ports.posts import Note
from core.settings.environment import Settings
from core.values import Thread
from tests.fakes.model import done
from tests.fakes.proxy import CompanyProxy


@pytest.fixture
async def proxy(discord, variables, stack, tmp_path, monkeypatch):
    """Only the proxy speaks TLS for the fake Discord."""
    proxy = await stack.enter_async_context(CompanyProxy(tmp_path, password="s3cret"))
    proxy.publish("localhost", discord)
    proxy.apply(monkeypatch)
    variables["DISCORD_API_URL"] = f"https://localhost:{discord.port}/api/v10"
    variables["DISCORD_GATEWAY_URL"] = f"wss://localhost:{discord.port}/gateway"
    return proxy


async def check(variables):
    return await DiscordBot(Settings.parse(variables)).check()


async def test_the_api_and_the_gateway_go_through_the_proxy(proxy, connect, discord, variables):
    await check(variables)
    await (await connect()).heard(await discord.ask("hi"))


async def test_no_proxy_may_list_the_gateway_alone(proxy, discord, variables, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", discord.host)
    await check(variables | {"DISCORD_GATEWAY_URL": discord.variables["DISCORD_GATEWAY_URL"]})
    assert proxy.hosts == {"localhost"}


async def test_a_proxy_that_refuses_is_named_without_its_password(proxy, discord, variables):
    with pytest.raises(ChatUnavailableError, match=r"gateway, 127\.0\.0\.1, .* refused 127\.0\.0\.1") as gateway:
        await check(variables | {"DISCORD_GATEWAY_URL": f"wss://{discord.host}:{discord.port}/gateway"})
    proxy.password = "another"
    with pytest.raises(ChatUnavailableError, match="wants a valid user and password") as api:
        await check(variables)
    assert "s3cret" not in f"{gateway.value} {api.value}"


async def test_doctor_opens_the_gateway_but_spends_no_login(discord, variables):
    await check(variables)
    discord.accepts_sockets = False
    with pytest.raises(ChatUnavailableError, match=r"gateway, 127\.0\.0\.1, can't be reached: HTTP 503"):
        await check(variables)
    assert discord.logins == 0


@pytest.mark.slow
async def test_serve_names_a_gateway_that_is_blocked_from_the_start(connect, discord):
    discord.accepts_sockets = False
    with pytest.raises(ChatUnavailableError, match=r"gateway, 127\.0\.0\.1, can't be reached: HTTP 503"):
        await connect()


@pytest.mark.parametrize("page", ["proxy's 403", "proxy's 200", "proxy's JSON"])
async def test_a_proxys_page_is_an_outage_and_no_refusal_or_wrong_setting(connect, discord, variables, page):
    chat = (await connect()).chat
    discord.faults["post"] += [discord.fault(page)]
    with pytest.raises(ChatUnavailableError, match="sent something else"):
        await chat.post(Thread("t", "discord:205", "205"), Note("failed", "sorry"), "key")
    discord.faults["login"] += [discord.fault(page)]
    with pytest.raises(ChatUnavailableError, match="sent something else"):
        await check(variables)


@pytest.mark.slow
@pytest.mark.parametrize("call", ["thread", "post"])
async def test_an_answer_waits_while_a_proxy_answers_for_discord(serve, discord, model, call):
    await serve()
    discord.faults[call] += [discord.fault("proxy's 403")]
    model.script(done("after all"))
    question = await discord.ask("hi")
    await discord.outcome(question)
    assert [reply.shown for reply in discord.replies(question)] == ["Answer\nafter all"]
