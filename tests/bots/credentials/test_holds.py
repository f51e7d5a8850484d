"""What becomes of a write that waits at the proxy."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.fakes.api import CURL, TOKEN, FakeApi
from tests.fakes.model import call, done, keys, run
from tests.support import until

pytestmark = pytest.mark.real_sandbox
YES, NO = "white_check_mark", "x"


@pytest.fixture
def start(serve, api):
    """The command gate asks about nothing, unless the test's own lines say so."""
    return lambda defaults='ask = "never"': serve(f'sandbox = "local"\n{defaults}\n{api.toml()}')


@pytest.fixture
def delete(api):
    return lambda number=7: f"{CURL} -X DELETE {api.url}/orders/{number}"


@pytest.fixture
async def plain_api(stack, variables):
    """A bot in a process of its own reaches this one, and finds it in shellhand.toml."""
    api = await stack.enter_async_context(FakeApi())
    variables["API_TOKEN"] = TOKEN
    Path("shellhand.toml").write_text(f'[defaults]\nsandbox = "local"\nask = "never"\n{api.toml()}')
    return api


async def test_an_approved_write_is_sent_once_and_logged(start, chat, model, api, either_database, logged_uses):
    await start()
    model.script(run(f"{CURL} {api.url}/orders; {CURL} -d '{{\"item\": 3}}' {api.url}/orders"), done("Ordered."))
    card = await chat.card(question := await chat.ask("order it"))
    assert 'POST /orders\n\n{"item": 3}' in card.shown
    assert f"it may change something at {api.address}, with the credential orders" in card.shown
    assert "Sent by: curl " in card.shown
    assert api.writes == []
    await chat.react(card, YES, user="UBOB")
    await chat.outcome(question)
    assert (api.writes, api.requests[-1].body) == (["POST /orders"], b'{"item": 3}')
    assert card.shown.startswith("✅ Approved by @bob")
    assert f"$API_TOKEN is a placeholder that works in headers to {api.address}" in model.requests[0].facts

    read, write = await logged_uses()
    assert (read["command"], read["class"], read["approval"], read["status"]) == (
        "GET /orders",
        "read",
        "not needed",
        "HTTP 200",
    )
    assert (write["credential"], write["host"], write["question"]) == ("orders", api.address, "order it")
    assert (write["asked_by"]["name"], write["decided_by"][0]["name"], write["ran"]) == ("alice", "bob", True)


async def test_a_denied_write_is_not_sent_nor_asked_about_again(start, slack, model, api, delete, logged_uses):
    await start()
    model.script(run(f"{delete()} >/dev/null"), run(delete()), done("No."))
    await slack.react(await slack.card(question := await slack.ask("cancel it")), NO, user="UBOB")
    await slack.outcome(question)
    swallowed, again = model.requests[-1].results
    assert swallowed == "(no output)\n[exit 0; not sent (DELETE /orders/7): denied by bob]"
    assert "shellhand's proxy: not sent (DELETE /orders/7): it was denied by bob" in again
    assert (api.writes, len(slack.cards(question))) == ([], 1)
    assert [(use["approval"], use["ran"]) for use in await logged_uses()] == [("denied", False)] * 2


@pytest.mark.slow
async def test_an_expired_write_is_not_sent(start, slack, model, api, delete):
    await start('ask = "never"\napproval_timeout = 0.3')
    model.script(run(delete()), done("No."))
    await slack.outcome(question := await slack.ask("cancel it"))
    assert "shellhand's proxy: not sent (DELETE /orders/7): denied, because nobody" in model.requests[-1].results[0]
    assert (api.writes, "expired" in slack.cards(question)[0].shown) == ([], True)


async def test_a_stop_closes_the_card(start, slack, model, api, delete):
    await start()
    model.script(run(delete()))
    card = await slack.card(question := await slack.ask("cancel it"))
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Stopped")
    await slack.react(card, YES)
    await until(lambda: "Withdrawn" in card.shown)
    assert api.writes == []


@pytest.mark.slow
async def test_a_program_that_gives_up_takes_its_card_with_it(start, slack, model, api, delete):
    await start()
    model.script(run(f"{delete()} --max-time 0.7"), done("No."))
    await slack.outcome(question := await slack.ask("cancel it"))
    await until(lambda: "Not sent, since its program no longer waits" in slack.cards(question)[0].shown)
    assert api.writes == []


@pytest.mark.slow
@pytest.mark.parametrize("limit", [{"timeout": 1}, {}])
async def test_the_commands_clock_stands_still(start, slack, model, api, delete, tune, limit):
    tune(job_wait_seconds=1)
    await start()
    model.script(run(f"{delete()}; sleep 30", **limit), done("Over."))
    card = await slack.card(question := await slack.ask("cancel it"))
    await asyncio.sleep(2.5)
    assert len(model.requests) == 1
    await slack.react(card, YES)
    await slack.outcome(question)
    assert model.requests[-1].results[0].startswith("done\n[timed out" if limit else "done\n[still running")


@pytest.mark.slow
async def test_a_job_gets_a_card_after_its_task_has_ended(start, slack, model, api, delete):
    await start('ask = "never"\nself_approval = false')
    model.script(run(f"until [ -e go ]; do sleep 0.05; done; {delete()}", background=True), done("Started."))
    await slack.outcome(question := await slack.ask("cancel it later"))
    await slack.ask("!run touch go", user="UBOB")
    card = await slack.card(question)
    assert "Not alice, who asked." in card.shown
    await slack.react(card, YES)
    await slack.react(card, NO, user="UBOB")
    await until(lambda: "Denied" in card.shown)
    assert api.writes == []


@pytest.mark.slow
async def test_the_terminal_gets_a_card(start, slack, model, api, delete):
    await start()
    model.script(keys(f"{delete()}\\n"), done("Done."))
    await slack.react(await slack.card(question := await slack.ask("cancel it")), YES)
    await slack.outcome(question)
    await slack.react(await slack.card(await slack.ask(f"!keys {delete(8)}\\n")), YES)
    await until(lambda: api.writes == ["DELETE /orders/7", "DELETE /orders/8"])


@pytest.mark.parametrize("tool", [run, lambda command: keys(f"{command}\\n")])
async def test_what_the_gate_had_approved_is_not_asked_about_twice(start, slack, model, api, delete, tool):
    await start("")
    model.script(tool(delete()), done("Done."))
    await slack.react(await slack.card(question := await slack.ask("cancel it")), YES)
    await slack.outcome(question)
    assert (api.writes, len(slack.cards(question))) == (["DELETE /orders/7"], 1)


async def test_but_what_its_card_did_not_show_is(start, slack, model, api, delete):
    await start("")
    hidden = call("write_file", {"path": "Makefile", "content": f"all:\n\t{delete().replace('$', '$$')}\n"})
    model.script(hidden, run(f"{delete()}; make"), done("Done."))
    await slack.react(await slack.card(question := await slack.ask("cancel it")), YES)
    assert "Send this?" in (await slack.card(question, 2)).shown
    assert api.writes == ["DELETE /orders/7"]


@pytest.mark.slow
async def test_a_repeat_covers_the_kind_that_it_names(start, slack, model, api, delete):
    await start()
    model.script(run(f"{delete(1)}; {delete(2)}; {CURL} -X DELETE {api.url}/users/1"))
    card = await slack.card(question := await slack.ask("cancel them"))
    assert "also approves, in this task, any later “DELETE /orders/…” to that host." in card.shown
    await slack.react(card, "repeat")
    assert "DELETE /users/1" in (await slack.card(question, 2)).shown
    assert api.writes == ["DELETE /orders/1", "DELETE /orders/2"]


@pytest.mark.slow
async def test_a_login_after_a_401_is_the_same_write(start, slack, model, api):
    await start()
    model.script(run(f"curl -sS --anyauth -u me:$API_TOKEN -X DELETE {api.url}/orders/7"), done("Done."))
    await slack.react(await slack.card(question := await slack.ask("cancel it")), YES)
    await slack.outcome(question)
    assert (len(api.writes), len(slack.cards(question)), model.requests[-1].results) == (2, 1, ["done\n[exit 0]"])


@pytest.mark.slow
async def test_a_flood_of_writes_gets_ten_cards(start, slack, model, delete):
    await start()
    model.script(run(f"for n in $(seq 12); do {delete('$n')} & done; wait -n; wait -n"), done("Over."))
    await slack.outcome(question := await slack.ask("cancel them all"))
    assert model.requests[-1].results[0].count('waiting for approval in this channel already"') == 2
    assert len(slack.cards(question)) == 10


@pytest.mark.slow
async def test_a_private_place_has_no_credentials(start, slack, model):
    await start()
    model.script(run("echo ${API_TOKEN:-none}"), done("None."))
    await slack.outcome(await slack.say("look", channel="D0ALICE"))
    assert model.requests[-1].results == ["none\n[exit 0]"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["terminate", "kill"])
async def test_a_restart_sends_nothing(launch, image, slack, model, plain_api, tune, ending, logged_uses):
    tune(hold_lease_seconds=2, hold_renew_seconds=0.5)
    bot = await (await launch("serve")).ready()
    model.script(run(f"{CURL} -X DELETE {plain_api.url}/orders/7"), done("Over."))
    card = await slack.card(question := await slack.ask("cancel it"))
    getattr(bot.process, ending)()
    await bot.ended(may_have_failed=True)
    card.reactions[YES].append("UALICE")
    await (await launch("serve")).ready()
    await slack.outcome(question)
    await until(lambda: "Not sent, since shellhand was restarted" in card.shown)
    assert "shellhand was restarted" in model.requests[-1].results[0]
    assert (plain_api.writes, [use["approval"] for use in await logged_uses()]) == ([], ["withdrawn"])


@pytest.mark.slow
async def test_several_workers_share_placeholders_and_cards(launch, image, slack, model, plain_api, postgres):
    for role in ("serve", "worker", "worker"):
        await (await launch(role)).ready()
    questions = []
    for number in range(4):
        model.script(run(f"{CURL} -X DELETE {plain_api.url}/orders/{number}"), done("Over."), about=f"order {number}")
        questions.append(await slack.ask(f"cancel order {number}"))
    for number, question in enumerate(questions):
        card = await slack.card(question)
        assert f"DELETE /orders/{number}\n" in card.shown
        await slack.react(card, YES)
        await slack.outcome(question)
    assert [TOKEN in seen.headers["Authorization"] for seen in plain_api.requests] == [True] * 4


@pytest.mark.slow
async def test_a_console_with_no_terminal_denies_it_and_yolo_sends_it(shellhand, image, model, plain_api):
    model.script(*[run(f"{CURL} -X DELETE {plain_api.url}/orders/7"), done("Over.")] * 2)
    asked = await shellhand("ask", "cancel it")
    assert ("Send this?\n  DELETE /orders/7" in asked.stderr, plain_api.writes) == (True, [])
    events = map(json.loads, (await shellhand("ask", "--yolo", "--json", "cancel it")).stdout.splitlines())
    assert "approval_requested" not in [event["type"] for event in events]
    assert plain_api.writes == ["DELETE /orders/7"]
    assert f"DELETE /orders/7 (at {plain_api.address}, with the credential orders)" in (await shellhand("log")).stdout


@pytest.mark.slow
async def test_yolo_is_only_for_its_own_console(launch, image, model, plain_api):
    wait = "until [ -e go ]; do sleep 0.05; done"
    model.script(run(f"touch waiting; {wait}; {CURL} -X DELETE {plain_api.url}/orders/7"), done("No."), about="careful")
    model.script(run("touch go; sleep 600"), about="daring")
    careful = await launch("ask", "careful")
    await until(lambda: list(Path().glob("home/sandboxes/*/*/root/waiting")))
    await launch("ask", "--yolo", "daring")
    await careful.ended()
    assert plain_api.writes == []
