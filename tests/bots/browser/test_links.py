"""Who is sent a link, and who gets in with it."""

import json
from pathlib import Path

import aiohttp
import pytest
from yarl import URL

from bots.app.serve import serving
from core.errors import SettingsError
from core.settings.environment import Settings
from tests.browsers import PreviewPage
from tests.fakes.model import done
from tests.fakes.slack import rate_limited
from tests.support import until


async def test_a_link_goes_to_its_sender_alone_and_is_stored_nowhere(serve, chat, port, variables, model):
    await serve()
    link = await chat.link("!terminal", user="UBOB")
    [command] = [each for each in chat.messages if each.user == "UBOB"]
    await chat.reply(command, "bob, I have sent you a link to the terminal")
    in_thread = await chat.link("!preview :3000", user="UBOB", thread=command)
    assert link.startswith(f"http://localhost:{port}/terminal#")
    assert URL(in_thread).host.endswith(".localhost")
    assert list(chat.private_notes) == ["UBOB"]
    assert not any("shl_" in each.whole for each in chat.messages)

    model.script(done("I can't open that."))
    await chat.outcome(await chat.ask(f"what is {link} about?"))
    assert "shl_" not in model.requests[0].text
    assert not any(b"shl_" in file.read_bytes() for file in Path(variables["SHELLHAND_HOME"]).glob("shellhand.db*"))


async def test_without_a_port_there_are_no_links(serve, slack):
    await serve()
    await slack.reply(await slack.say("!terminal"), "Links are off")
    assert not slack.private_notes


async def test_a_console_says_why_it_has_no_links(shellhand, model, image, port):
    assert "shellhand attach console:main" in (await shellhand("ask", "!terminal")).stdout


async def test_a_link_that_discord_will_not_deliver_is_not_posted(serve, discord, port):
    await serve()
    discord.refuse_direct_messages.add("UALICE")
    await discord.reply(await discord.say("!terminal"), "Allow direct messages")
    assert not any("shl_" in each.whole for each in discord.messages)


async def test_a_link_waits_out_a_rate_limit_and_is_not_sent_twice(serve, slack, port):
    await serve()
    slack.faults["chat.postEphemeral"].append(rate_limited(1))
    slack.faults["post"].append(slack.fault("500"))
    await slack.reply(await slack.say("!terminal"), "link")
    assert len(slack.private_notes["UALICE"]) == 1


async def test_no_preview_leads_out_of_the_sandbox(serve, slack, port):
    await serve('network = ["localhost:5432"]')
    for argument in ("3128", "5432"):
        await slack.reply(await slack.say(f"!preview {argument}"), "leads out of the sandbox")
    for argument in ("", "0", "70000", "example.com:80", "3000 4000"):
        await slack.reply(await slack.say(f"!preview {argument}"), "as in: !preview 3000")
    assert not slack.private_notes


async def test_the_ports_of_a_teams_host_are_for_those_who_approve(serve, slack, port, team_host):
    await serve(f'{team_host.toml()}approvers = ["UALICE"]')
    await slack.reply(await slack.say("!preview 9090", user="UBOB"), "only for those who can approve")
    assert await slack.link("!preview 9090")


@pytest.mark.real_sandbox
async def test_a_link_has_one_purpose_and_one_browser_and_no_get_spends_it(serve, slack, watch, stack, port):
    await serve()
    link, preview_link = await slack.link("!terminal"), await slack.link("!preview 3000")
    other = await stack.enter_async_context(PreviewPage(await slack.link("!preview 3000", channel="C2")))
    preview = await stack.enter_async_context(PreviewPage(preview_link))
    assert (await preview.request(preview.url.path)).status == 200
    assert (await preview.session.get("/terminal")).status == 200

    for token in (URL(link).fragment, other.url.fragment, "shl_guess"):
        assert (await preview.open(token)).status == 403
    assert "expired" in await (await watch(URL(link).with_fragment(preview.url.fragment))).refusal()

    first = await watch(link)
    assert first.people["you"] == "alice"
    assert "another browser" in await (await watch(link)).refusal()
    assert not (await watch(link, browser=first.browser)).is_closed

    assert (await preview.open()).status == 204
    assert (await preview.open()).status == 204
    other.cookie, preview.cookie = preview.cookie, ""
    assert [(await page.request("/")).status for page in (preview, other)] == [403, 403]
    assert "another browser" in await (await preview.open()).text()


@pytest.mark.slow
async def test_a_server_that_has_not_heard_of_a_private_place_shows_its_plain_sandbox(
    wire, model, slack, team_host, watch, stack
):
    wiring = wire(team_host.toml())
    await stack.enter_async_context(serving(wiring))
    link = await slack.link("!terminal", channel="D1")
    wiring.channels.audiences.clear()  # So it is in a `serve` that neither took the command nor posted the reply.
    page = await watch(link)
    await page.take_keyboard()
    await page.send("typed", "echo $(id -un)-$((6*7))\r")
    await page.shows("-42")
    assert "root-42" in page.text


async def test_the_terminals_socket_checks_its_origin(serve, slack, port):
    await serve()
    async with aiohttp.ClientSession() as session:
        for origin in (None, "null", f"http://p{'0' * 20}.localhost:{port}", f"http://localhost:{port + 1}"):
            with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                await session.ws_connect(f"http://127.0.0.1:{port}/terminal/socket", origin=origin)


@pytest.mark.real_sandbox
async def test_a_link_expires_unopened_or_open(serve, slack, watch, tune):
    await serve()
    link = await slack.link("!terminal")
    tune(link_unopened_seconds=0, link_open_seconds=1)
    assert "expired" in await (await watch(await slack.link("!terminal"))).refusal()
    page = await watch(link)
    assert "expired" in await page.refusal()
    assert page.people["you"] == "alice"


@pytest.mark.real_sandbox
async def test_a_link_ends_when_its_person_is_taken_out_of_a_private_channel(serve, slack, watch, tune):
    tune(link_recheck_seconds=0.1)
    await serve()
    page = await watch(await slack.link("!terminal", channel="HIDDEN"))
    assert not page.is_closed
    slack.hidden_members.remove("UALICE")
    assert "no longer" in await page.refusal()


@pytest.mark.slow
async def test_rights_follow_the_settings_and_all_is_in_the_audit_trail(
    launch, shellhand, slack, model, image, watch, preview, tune
):
    tune(reload_poll_seconds=0.05)
    settings = Path("shellhand.toml")
    settings.write_text("[defaults]")
    bot = await (await launch("serve")).ready()
    page, app = await watch(await slack.link("!terminal")), await preview(slack)
    stream = await app.request("/stream")
    await page.take_keyboard()

    settings.write_text("[defaults]\nself_approval = false")
    await until(lambda: page.people["typist"] is None and not page.people["youMayType"])
    settings.write_text('[defaults]\nusers = ["UBOB"]')
    assert "no longer" in await page.refusal()
    with pytest.raises(aiohttp.ClientPayloadError):
        await stream.read()
    assert (await app.request("/")).status == 403

    entries = map(json.loads, (await shellhand("log", "--json")).stdout.splitlines())
    assert [(each["sent_by"]["id"], each["text"]) for each in entries if each["kind"] == "browser"] == [
        ("UALICE", "asked for a link to the terminal"),
        ("UALICE", "opened the terminal in a browser"),
        ("UALICE", f"asked for a link to a preview of port {app.app_port}"),
        ("UALICE", f"opened a preview of port {app.app_port} in a browser"),
        ("UALICE", "took the terminal's keyboard, in a browser"),
        ("UALICE", "left the terminal's keyboard"),
    ]
    assert "alice (UALICE) took the terminal's keyboard" in (await shellhand("log")).stdout
    assert "shl_" not in bot.stderr
    assert "Traceback" not in bot.stderr


@pytest.mark.parametrize(
    "address", ["previews.example.com", "https://example.com", "https://a.*.example.com", "https://*.example.com/p"]
)
def test_a_preview_address_needs_a_wildcard_and_no_path(address):
    with pytest.raises(SettingsError, match=r"SHELLHAND_PREVIEW_URL .*one \*"):
        Settings.parse({"SHELLHAND_PREVIEW_URL": address})


@pytest.mark.slow
async def test_doctor_warns_of_plain_http_and_tries_the_address(serve, shellhand, slack, model, variables, port):
    model.script(*[done("ok")] * 9)
    variables["SHELLHAND_PUBLIC_URL"] = "http://bot.example.com"
    report = (await shellhand("doctor")).stdout
    assert "! Links: SHELLHAND_PUBLIC_URL is plain HTTP" in report
    assert "! Links: previews open only on this machine" in report

    variables["SHELLHAND_PUBLIC_URL"] = f"http://127.0.0.1:{port}"
    await serve()
    report = (await shellhand("doctor")).stdout
    assert ("and they answer" in report, "! Links" in report) == (True, False)
    variables["SHELLHAND_PUBLIC_URL"] = f"http://127.0.0.1:{port}/elsewhere"
    assert "✗ Links: no WebSocket opens" in (await shellhand("doctor")).stdout
