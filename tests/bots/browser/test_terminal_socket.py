"""What the terminal's page is sent, and what it may do."""

import pytest
from aiohttp import WSCloseCode

from tests.fakes.model import Held, done, keys, run
from tests.support import Sleep, free_port, until

pytestmark = pytest.mark.real_sandbox

YES = "white_check_mark"
TOKEN = "ghp_" + "a1B2" * 9


async def test_only_someone_who_could_approve_alone_types_and_all_see_who(serve, chat, watch):
    await serve(f'approvers = ["{chat.id_of("UALICE")}"]')
    alice, bob = [await watch(await chat.link("!terminal", user=user)) for user in ("UALICE", "UBOB")]
    for page in (alice, bob):
        await page.send("typed", "echo too-early\r")
    await bob.send("take")
    await alice.take_keyboard()
    await bob.send("typed", "echo from-bob\r")
    await alice.send("typed", f"printf '\\e[31mred\\e[0m 日本 %s\\n' {TOKEN}\r")
    await bob.shows("red 日本 [secret]")
    assert not any(text in bob.text for text in ("too-early", "from-bob", TOKEN))
    pieces = [piece for name, row in bob.view.items() if name.startswith("row") for piece in row]
    assert ["red", "color:#e86262", 0] in pieces
    assert ["日", "color:#d8dce3", 2] in pieces
    assert (bob.people["others"], bob.people["typist"], bob.people["youMayType"]) == (["alice"], "alice", False)
    await chat.reply(chat.messages[0], "alice took the terminal's keyboard")
    await chat.reply(await chat.say("!keys ls", user="UBOB"), "alice has the keyboard")

    await alice.socket.close(code=WSCloseCode.GOING_AWAY)
    await until(lambda: (bob.people["others"], bob.people["typist"]) == ([], None))


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["approvals = 2", "self_approval = false"])
async def test_nobody_types_where_approval_takes_another_person(serve, slack, watch, rule):
    await serve(rule)
    assert not (await watch(await slack.link("!terminal"))).people["youMayType"]


async def test_the_agent_waits_for_the_keyboard_is_told_and_goes_on(serve, slack, model, watch):
    await serve()
    page = await watch(await slack.link("!terminal", user="UBOB"))
    model.script(keys(r"echo one\n"), held := Held(keys("")), keys("echo blind"), keys(""), keys(r"echo two\n"))
    model.script(done("over"))
    question = await slack.ask("count")
    await held.asked.wait()
    await page.take_keyboard()
    await slack.reply(question, "bob took the terminal's keyboard")
    held.release.set()
    await until(lambda: len(model.requests) == 3)
    await page.send("typed", "echo by-$((1+1))-hands\r")
    await page.shows("by-2-hands")
    await page.send("hand_back")
    assert await slack.outcome(question) == YES
    await page.shows("\ntwo")
    assert "blind" not in page.text
    assert "[bob took the terminal's keyboard, in a browser." in model.requests[2].text
    assert "[bob left the terminal's keyboard." in model.requests[3].text


@pytest.mark.slow
@pytest.mark.parametrize("emoji", [YES, "x"])
async def test_a_line_that_waited_for_its_card_gives_way_and_other_tools_go_on(serve, slack, model, watch, emoji):
    await serve()
    page = await watch(await slack.link("!terminal", user="UBOB"))
    model.script(keys(r"rm -rf old\n"), held := Held(run("echo beside")), done("over"))
    card = await slack.card(question := await slack.ask("clean up"))
    await page.take_keyboard()
    await page.send("typed", "\x15echo half")
    await page.shows("echo half")
    await slack.react(card, emoji)
    await held.asked.wait()
    await page.send("typed", "way\r")
    await page.shows("\nhalfway")
    await page.send("hand_back")
    await until(lambda: not page.people["youType"])
    held.release.set()
    await slack.outcome(question)
    gave_way, ran = model.requests[-1].results
    assert ("bob has taken the keyboard" in gave_way, ran.startswith("beside")) == (True, True)


@pytest.mark.slow
async def test_an_open_page_does_not_undo_a_stop_of_the_sandbox(serve, slack, watch, preview, shellhand):
    await serve()
    page, app = await watch(await slack.link("!terminal")), await preview(slack)
    await shellhand("sandboxes", "stop", "--all")
    await until(lambda: "has stopped" in (page.view["problem"] or ""))
    assert "Nothing is listening" in await (await app.request("/")).text()
    assert "stopped" in (await shellhand("sandboxes", "list")).stdout
    await page.take_keyboard()
    await until(lambda: not page.view["problem"])


@pytest.mark.slow
async def test_a_typist_who_idles_or_vanishes_loses_the_keyboard(serve, slack, model, watch, tune):
    await serve()
    page = await watch(await slack.link("!terminal"))
    await page.take_keyboard()
    tune(browser_patience_seconds=0)
    model.script(keys("ls"), done("later"))
    await slack.outcome(await slack.ask("list"))
    assert "alice has the keyboard, in a browser" in model.requests[1].text

    tune(browser_idle_seconds=0)
    await until(lambda: not page.people["youType"])

    tune(browser_idle_seconds=300, browser_presence_seconds=1, browser_patience_seconds=60)
    await page.send("take")
    await page.socket.close(code=WSCloseCode.INTERNAL_ERROR)
    model.script(keys("ls"), done("over"))
    assert await slack.outcome(await slack.ask("list")) == YES
    assert "has the keyboard" not in model.requests[-1].text


async def test_the_page_lists_steps_stops_a_task_and_hides_private_threads(serve, discord, model, watch):
    await serve()
    page = await watch(await discord.link("!terminal", user="UBOB"))
    model.script(run(hidden_sleep := Sleep(), timeout=600))
    await discord.ask("a secret plan", thread=discord.open_private_thread())
    await hidden_sleep.started()
    model.script(run(f"echo {TOKEN}"), run(sleep := Sleep(), timeout=600))
    question = await discord.ask("wait")
    await sleep.started()
    await until(lambda: [len(task["steps"]) for task in page.view["tasks"]] == [2])
    [task] = page.view["tasks"]
    assert (task["asker"], task["question"], task["state"]) == ("alice", "wait", "working")
    assert [(step["headline"], step["ok"]) for step in task["steps"]] == [
        ("$ echo [secret]", True),
        (f"$ {sleep}", None),
    ]

    elsewhere = await watch(await discord.link("!terminal", user="UCAROL", channel="C2"))
    await elsewhere.send("stop", task["thread"])
    await elsewhere.take_keyboard()
    await page.send("stop", task["thread"])
    assert await discord.outcome(question) == "black_square_for_stop"
    await discord.reply(question, "bob pressed Stop")
    assert (sleep.count, hidden_sleep.count, elsewhere.view["tasks"]) == (0, 1, [])
    await until(lambda: page.view["tasks"][0]["state"] == "stopped")


@pytest.mark.slow
async def test_a_flood_and_a_stalled_viewer_hold_nobody_up(serve, slack, watch):
    await serve()
    page, stalled = [await watch(await slack.link("!terminal", user=user)) for user in ("UALICE", "UBOB")]
    stalled.draws = False
    await page.take_keyboard()
    before = stalled.messages
    await page.send("typed", "seq 1000000000\r")
    await until(lambda: page.messages > before + 30)
    await page.send("typed", "\x03")
    await page.shows("^C")
    await page.send("typed", "echo $((6*7))-after\r")
    await page.shows("42-after")
    assert stalled.messages <= before + 4
    await stalled.send("drawn")
    await stalled.shows("42-after")


@pytest.mark.slow
async def test_the_terminal_comes_back_after_its_shell_exits_and_a_bad_message_ends_only_that_socket(
    serve, slack, watch
):
    await serve()
    page = await watch(link := await slack.link("!terminal"))
    await page.take_keyboard()
    await page.send("typed", "exit\r")
    await until(lambda: page.view["problem"])
    await until(lambda: not page.view["problem"])
    for text in ("{", '{"type": "typed", "text": 1}', '{"type": "typed", "text": "\\ud800"}', "[]"):
        other = await watch(link, browser=page.browser)
        await other.socket.send_str(text)
        await until(lambda: other.is_closed)  # noqa: B023
    await page.send("paste", "echo one\necho two")
    await page.shows("echo one\necho two")
    assert "\none" not in page.text


@pytest.mark.slow
async def test_people_at_two_servers_see_each_other(launch, slack, model, image, postgres, variables, watch):
    await (await launch("serve")).ready()
    variables["SHELLHAND_PUBLIC_URL"] = f"http://localhost:{variables['PORT']}"
    variables["PORT"] = str(second_port := free_port())
    await (await launch("serve")).ready()
    alice = await watch(await slack.link("!terminal"))
    bob = await watch(await slack.link("!terminal", user="UBOB"), port=second_port)
    await alice.take_keyboard()
    await until(lambda: bob.people["typist"] == "alice")
    await bob.take_keyboard()
    await bob.send("typed", "echo $((6*7))\r")
    await alice.shows("42")
    await until(lambda: (alice.people["others"], alice.people["youType"]) == (["bob"], False))
