"""People watch the terminal and take the keyboard."""

import json
from pathlib import Path

import pytest

from tests.fakes.model import Held, done, keys, run
from tests.support import Sleep, until

YES, NO, STOPPED = "white_check_mark", "x", "black_square_for_stop"
COUNTER = (
    r"""python3 -c 'import itertools as i, sys; [print("total", n) for n in i.accumulate(map(int, sys.stdin))]'\n"""
)


async def send_command(chat, command, **options):
    """Sends a chat command. Returns how it ended, and the last thing that the bot said of it."""
    message = await chat.say(command, **options)
    return await chat.outcome(message), [reply.shown for reply in chat.replies(message) if not reply.file][-1]


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_keys_are_named_waits_share_a_message_and_vim_is_a_picture(serve, chat, model):
    await serve()
    model.script(keys(r"clear; seq 3; read\n", 0.2), *[keys("", 0.05)] * 3, held := Held(keys("", 10)))
    model.script(keys(r"clear; vim notes\n", 2), keys(r"\e:q\n"), done("over"))
    question = await chat.ask("wait")
    await held.asked.wait()
    await until(lambda: len(chat.replies(question)) == 2 and "still running" in chat.replies(question)[1].shown)
    await send_command(chat, "!keys Enter")
    model.put_back(keys("", 10))
    held.release.set()
    assert await chat.outcome(question) == YES
    first, waits, looked, vim, picture, left, _ = chat.replies(question)
    assert first.shown.startswith("⌨ clear; seq 3; read⟨Enter⟩\n1\n2\n3\n▮")
    assert ("still running" in waits.shown, "at the prompt" in looked.shown) == (True, True)
    assert ('"notes" [New]' in vim.shown, picture.file[1][:4]) == (True, b"\x89PNG")
    assert left.shown.startswith("⌨ ⟨Esc⟩:q⟨Enter⟩\n")


@pytest.mark.real_sandbox
async def test_run_needs_no_model_undoes_smart_quotes_and_shares_the_threads_folder(serve, chat, model):
    await serve()
    first = await chat.say("!RUN cd /etc; printf ‘%s|’ “a  b” —long")
    assert await chat.outcome(first) == YES
    assert [reply.shown for reply in chat.replies(first)] == [
        """$ cd /etc; printf '%s|' "a  b" --long\na  b|--long|\n✓ exit 0"""
    ]
    outcome, step = await send_command(chat, "!run ```\npwd\nseq 9000\nfalse\n```", thread=first, user="UBOB")
    assert (outcome, step.startswith("$ pwd\nseq 9000\nfalse\n/etc\n1\n")) == (NO, True)
    assert (await chat.files(first))[0][1].split()[1:] == [b"%d" % n for n in range(1, 9001)]
    assert not model.requests

    model.script(done("It failed."))
    assert await chat.outcome(await chat.ask("why?", thread=first)) == YES
    assert "[bob ran this command: pwd\\nseq 9000\\nfalse" in model.requests[0].text


async def test_people_pass_the_same_gate_and_audit_trail(serve, chat, shellhand):
    await serve(f'users = ["{chat.id_of("UALICE")}", "{chat.id_of("UBOB")}"]')
    await chat.reply(await chat.say("!run touch intruder", user="UCAROL"), "not allowed")
    await send_command(chat, "!run mkdir one two")
    for command, vote in (("!run rm -rf one", YES), (r"!keys rm -rf two\n", NO)):
        message = await chat.say(command, user="UBOB")
        await chat.react(await chat.card(message), vote)
        assert await chat.outcome(message) == vote
    assert (await send_command(chat, "!run ls"))[1] == "$ ls\ntwo\n✓ exit 0"
    trail = [json.loads(line) for line in (await shellhand("log", "--json")).stdout.splitlines()]
    risky = [(each["asked_by"]["name"], each["approval"], each["ran"]) for each in trail if each["class"] == "risky"]
    assert risky == [("bob", "approved", True), ("bob", "denied", False)]


async def test_a_persons_command_waits_for_no_task_and_stop_ends_both(serve, slack, model, fake_sandbox):
    await serve()
    agents, bobs = fake_sandbox.sleep(), fake_sandbox.sleep()
    model.script(run(agents))
    question = await slack.ask("wait")
    await agents.started()
    command = await slack.say(f"!run {bobs}", thread=question, user="UBOB")
    await bobs.started()
    await slack.say("!stop", thread=question)
    assert (await slack.outcome(question), await slack.outcome(command)) == (STOPPED, STOPPED)
    assert (agents.count, bobs.count) == (0, 0)

    alone = await slack.say(f"!run {bobs}")
    await bobs.started()
    await slack.say("!stop", thread=alone)
    assert (await slack.outcome(alone), bobs.count) == (STOPPED, 0)
    await slack.reply(await slack.say("!status", thread=alone), "Channel")
    assert sum("Stopped" in reply.shown for reply in slack.replies(alone)) == 1


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_the_agent_is_told_who_typed_and_its_stale_keys_are_not_sent(serve, slack, model):
    await serve()
    model.script(keys(COUNTER, 0.5), held := Held(keys(r"1000\n", 0.3)), keys(r"2\n", 0.5), done("over"))
    question = await slack.ask("count")
    await held.asked.wait()
    assert "total 40" in (await send_command(slack, r"!keys 40\n", user="UBOB"))[1]
    held.release.set()
    assert await slack.outcome(question) == YES
    _, refused, typed = model.requests[-1].results
    assert ("Not run: bob typed" in refused, "total 42" in typed) == (True, True)
    assert r"[bob typed in the terminal: 40\n" in model.requests[2].said[-1]
    assert "> total 40" in model.requests[2].said[-1]


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_quick_messages_are_typed_one_after_another(serve, chat):
    await serve()
    await send_command(chat, "!screen")
    messages = [await chat.say(rf"!keys echo {n}a >> n\necho {n}b >> n\n") for n in range(3)]
    assert [await chat.outcome(message) for message in messages] == [YES] * 3
    assert (await send_command(chat, "!run echo $(cat n)"))[1].split("\n")[1] == "0a 0b 1a 1b 2a 2b"


async def test_nobody_types_onto_a_line_that_waits_for_approval(serve, slack, model):
    await serve()
    model.script(keys(r"rm -rf old; echo $((6 * 7))\n"), done("over"))
    card = await slack.card(question := await slack.ask("clean"))
    assert "waiting for approval" in (await send_command(slack, r"!keys ls\n", user="UBOB"))[1]
    await slack.react(card, YES)
    assert (await slack.outcome(question), "\n42\n" in model.requests[-1].results[0]) == (YES, True)


async def test_the_stop_sign_on_a_persons_command_ends_only_that(serve, slack, model, fake_sandbox):
    await serve()
    agents, bobs = fake_sandbox.sleep(), fake_sandbox.sleep()
    model.script(run(agents))
    command = await slack.say(f"!run {bobs}", thread=await slack.ask("wait"), user="UBOB")
    await agents.started()
    await bobs.started()
    await slack.react(command, "octagonal_sign", "UBOB")
    assert (await slack.outcome(command), agents.count, bobs.count) == (STOPPED, 1, 0)


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_a_secret_under_the_cursor_is_masked(serve, slack):
    await serve()
    await send_command(slack, "!run printf 'ghp_%036d' 0 > notes")
    assert (await send_command(slack, r"!keys vim notes\n"))[1].split("\n")[1] == "[secret]"


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_stop_still_ends_a_program_that_someone_else_typed_into(serve, slack, model):
    await serve()
    looped, bobs = Sleep(), Sleep()
    await send_command(slack, rf"!keys {bobs} &\n", user="UBOB")
    model.script(keys(rf"while :; do {looped}; done\n", 3600))
    question = await slack.ask("loop")
    await looped.started()
    await send_command(slack, "!keys x", user="UBOB")
    await slack.say("!stop", thread=question)
    assert await slack.outcome(question) == STOPPED
    assert "at the prompt" in (await send_command(slack, "!keys Enter"))[1]
    assert (looped.count, bobs.count) == (0, 1)


@pytest.mark.slow
async def test_a_program_is_where_two_people_left_it_after_kill_9(launch, slack, model, image):
    bot = await (await launch("serve")).ready()
    model.script(keys(COUNTER, 0.5), keys(r"30\n", 0.2), Held())
    question = await slack.ask("keep a total")
    await until(lambda: len(model.requests) == 3)
    assert "total 42" in (await send_command(slack, r"!keys 12\n", thread=question, user="UBOB"))[1]
    await bot.kill()

    model.script(done("Still counting."), about="keep a total")
    await (await launch("serve")).ready()
    assert await slack.outcome(question) == YES
    assert "12\ntotal 42\n▮" in (await send_command(slack, "!screen", user="UCAROL"))[1]
    model.script(keys(r"8\n", 0.5), done("50"))
    assert await slack.outcome(await slack.ask("add 8", user="UCAROL")) == YES
    assert "total 42\n8\ntotal 50\n" in model.requests[-1].results[0]


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_screen_is_text_and_a_picture_too_for_a_full_screen_program(serve, slack):
    await serve()
    await send_command(slack, r"!keys `seq 99 | less\n`")
    await send_command(slack, "!keys Down Down")
    screen = await slack.say("!screen")
    assert await slack.outcome(screen) == YES
    text, picture = slack.replies(screen)
    assert ("36\n37\n:▮" in text.shown, picture.file[0]) == (True, "screen.png")


async def test_export_gives_the_thread_as_a_page_or_a_recording(serve, chat, model):
    await serve()
    await chat.reply(await chat.say("!export"), "nothing to export")
    model.script(keys(r"echo $((6 * 7))\n"), done("It is 42."))
    await chat.outcome(question := await chat.ask("multiply"))
    await send_command(chat, "!run echo by hand", thread=question, user="UBOB")
    await chat.say("!export", thread=question)
    await chat.say("!export asciicast", thread=question)
    (page_name, page), (cast_name, cast) = await chat.files(question, 2)
    assert (Path(page_name).suffix, Path(cast_name).suffix) == (".html", ".cast")
    assert all(words in page for words in (b"multiply", b"It is 42.", b"by hand", b"200 tokens in"))
    header, *events = map(json.loads, cast.splitlines())
    assert (header["version"], [kind for _, kind, _ in events]) == (2, ["m", "o", "m", "o"])
    assert "\r\n42" in events[1][2]


@pytest.mark.parametrize(("command", "hint"), [("!run", "!run df"), ("!keys ``` ```", "!keys ls")])
async def test_a_command_with_nothing_after_it_says_how_it_is_used(serve, slack, command, hint):
    await serve()
    await slack.reply(await slack.say(command), hint)
