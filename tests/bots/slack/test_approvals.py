"""Approval cards, through the real Slack client."""

import json
from pathlib import Path

import pytest

from tests.fakes.model import Held, done, error, keys, run
from tests.fakes.slack import BOT, LOSE_REPLY
from tests.support import until

YES, NO = "white_check_mark", "x"
DELETE = "rm -rf ./victim"
MAKE_VICTIM, CHECK = run("mkdir victim"), run("ls")
KEPT, GONE = "victim\n[exit 0]", "(no output)\n[exit 0]"


@pytest.fixture
def attempt(serve, slack, model):
    """Has the model make a folder, try these replies, and list what is left."""

    async def start(*replies, settings=""):
        await serve(settings)
        model.script(MAKE_VICTIM, *(replies or [run(DELETE, thought="Making room.")]), CHECK, done("over"))
        question = await slack.ask("clean up")
        return question, await slack.card(question)

    return start


@pytest.fixture
def ending(slack, model):
    async def results(question):
        await slack.outcome(question)
        return model.requests[-1].results

    return results


async def is_still_waiting(slack, question):
    """Asks for the status. Once that is answered, any earlier reaction has been dealt with too."""
    status = await slack.reply(await slack.say("!status", channel=question.channel), "Channel:")
    return "waiting for approval" in status.shown


async def test_the_card_says_it_all_and_one_click_runs_it(attempt, ending, slack, either_sandbox):
    question, card = await attempt(settings=f'{either_sandbox}approvers = ["UBOB", "UCAROL"]')
    sandbox = either_sandbox.split('"')[1]
    assert card.shown.split("\n") == [
        "✋ Run this?",
        "Making room.",
        DELETE,
        "Why it asks: rm deletes a folder and all that is in it",
        f"Sandbox: {sandbox}",
        f"Folder: {'/root' if sandbox == 'local' else '/home/agent'}",
        "Who may approve: @bob, @carol.",
        "✅ approves and ❌ denies, within 15 minutes.",
        "🔁 also approves, in this task, any later “rm -rf …” with the same options and reason.",
    ]
    assert (card.reactions[YES], card.reactions[NO]) == ([BOT], [BOT])
    assert slack.replies(question)[-1] is card

    await slack.react(card, YES, "UBOB")
    assert (await ending(question))[-1] == GONE
    assert card.shown.startswith(f"✅ Approved by @bob\nMaking room.\n{DELETE}\n")


async def test_only_approvers_count(attempt, ending, slack):
    question, card = await attempt(settings='approvers = ["UBOB", "UGUEST", "UOUTSIDER", "UOTHERBOT", "UBOT"]')
    for user in ("UALICE", "UGUEST", "UOUTSIDER", "UOTHERBOT", BOT):
        for emoji in (YES, NO):
            await slack.react(card, emoji, user)
    await slack.react(card, "eyes", "UBOB")
    await slack.react(question, YES, "UBOB")
    assert await is_still_waiting(slack, question)

    await slack.react(card, "+1::skin-tone-4", "UBOB")
    await slack.reply(question, "over")
    assert card.shown.startswith("✅ Approved by @bob")
    [told] = (reply.shown for reply in slack.replies(question) if "not allowed" in reply.shown)
    assert (
        told == "Sorry, alice: you are not allowed to approve or deny actions in this channel. The card says who may."
    )


async def test_two_approvals_take_two_people_and_a_removed_one_does_not_count(attempt, ending, slack):
    question, card = await attempt(settings="approvals = 2")
    await slack.react(card, YES)
    await slack.react(card, "+1")
    assert await is_still_waiting(slack, question)
    overtaken = slack.reaction_event("reaction_added", card, YES, "UALICE")
    await slack.unreact(card, YES)
    await slack.unreact(card, "+1")
    await slack.deliver(overtaken)
    await slack.react(card, YES, "UBOB")
    assert await is_still_waiting(slack, question)

    await slack.react(card, "thumbsup", "UCAROL")
    assert (await ending(question))[-1] == GONE
    assert card.shown.startswith("✅ Approved by @bob, @carol")


async def test_a_denial_reaches_the_model_with_its_reason_and_is_not_asked_again(attempt, ending, slack):
    again = [run(DELETE), run(f"sudo bash -c '{DELETE}'"), keys(rf"{DELETE}\n")]
    question, card = await attempt(run(DELETE), *again, run("rm -r other"))
    await slack.say("we still need that folder", thread=question, user="UBOB")
    assert await is_still_waiting(slack, question)
    await slack.react(card, "-1::skin-tone-2", "UBOB")

    await slack.react(another_way := await slack.card(question, 2), YES)
    _, denial, *retries, _, left = await ending(question)
    assert "denied by bob. bob wrote: 'we still need that folder'" in denial
    assert ["denied already" in retry for retry in retries] == [True] * 3
    assert left == KEPT
    assert card.shown.startswith("❌ Denied by @bob")
    assert "rm -r other" in another_way.shown


async def test_a_remark_does_not_undo_an_approval(attempt, ending, slack):
    question, card = await attempt()
    await slack.say("looks fine", thread=question)
    await slack.react(card, YES)
    assert (await ending(question))[-1] == GONE


async def test_a_timeout_denies_and_a_late_approval_releases_nothing(serve, ending, slack, model):
    bot = await serve("approval_timeout = 0.1")
    model.script(MAKE_VICTIM, run(DELETE), held := Held(), run("rm -r victim"), CHECK, done("over"))
    expired = await slack.card(question := await slack.ask("clean up"))
    await held.asked.wait()
    await bot.aclose()
    await serve()  # The second card then stays open.
    second_card = await slack.card(question, 2)
    await slack.react(expired, YES)
    assert await is_still_waiting(slack, question)

    await slack.react(second_card, NO)
    _, first, second, left = await ending(question)
    assert "denied, because nobody approved it in time" in first
    assert ("denied by alice" in second, left) == (True, KEPT)
    assert "expired" in expired.shown


async def test_stop_withdraws_the_card(attempt, ending, slack):
    question, card = await attempt()
    await slack.reply(await slack.say("!stop", user="UBOB"), "Stopped 1 task")
    await until(lambda: card.shown.startswith("🛑 Withdrawn by @bob"))
    await slack.react(card, YES)
    assert (await ending(await slack.say("what is left?", thread=question)))[-1] == KEPT


async def test_a_click_before_the_bot_knows_its_own_card_counts(serve, slack, model):
    await serve()
    slack.faults["chat.postMessage"] = [LOSE_REPLY]
    model.script(run(DELETE), done("over"))
    question = await slack.ask("clean up")
    await slack.react(await slack.reply(question, "Run this?"), YES)
    await slack.reply(question, "over")


@pytest.mark.slow
@pytest.mark.parametrize("when", ["while it is down", "afterwards"])
async def test_a_card_survives_kill_9(launch, ending, slack, model, image, when):
    Path("shellhand.toml").write_text("[defaults]\napprovals = 2")
    bot = await (await launch("serve")).ready()
    model.script(run(f"echo line >> n.txt; {DELETE}"), run("cat n.txt"), done("over"))
    question = await slack.ask("clean up")
    card = await slack.card(question)
    await slack.react(card, YES)
    await bot.kill()

    card.reactions[YES].remove("UALICE")
    card.reactions[YES] += ["UGUEST", "UBOB"]
    if when == "while it is down":
        card.reactions[YES].append("UCAROL")
    await (await launch("serve")).ready()
    if when == "afterwards":
        await until(lambda: "reactions.get" in dict(slack.calls))
        assert await is_still_waiting(slack, question)
        await slack.react(card, YES, "UCAROL")
    assert (await ending(question))[-1] == "line\n[exit 0]"
    assert card.shown.startswith("✅ Approved by @bob, @carol")
    assert sum("Why it asks" in reply.shown for reply in slack.replies(question)) == 1


@pytest.mark.parametrize("can_upload", [True, False])
async def test_a_command_too_long_for_a_card_is_given_whole_before_it(attempt, slack, can_upload):
    if not can_upload:
        slack.scopes.remove("files:write")
    command = f"echo {'x' * 9000}; {DELETE}"
    question, card = await attempt(run(command))
    pieces = slack.replies(question)[1:-1]
    assert "".join(piece.file[1].decode() if piece.file else piece.shown for piece in pieces) == command
    assert len(pieces) == (1 if can_upload else 3)
    assert "only its start. All 9,022 characters are above" in card.shown


async def test_what_cannot_be_seen_is_made_visible(attempt):
    _, card = await attempt(run("rm -rf 'vic\u200btim\u202e\x1b[2K\r\u00a0\u3164' <!channel>x"))
    assert "rm -rf 'vic⟨U+200B⟩tim⟨U+202E⟩⟨U+001B⟩[2K⟨U+000D⟩⟨U+00A0⟩⟨U+3164⟩' <!channel>x" in card.shown
    assert "<" not in card.fields["text"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "replies",
    [
        [keys(r"bash\n"), keys(rf"{DELETE}\n")],
        [keys("r", 0), keys("m -rf ./victim", 0), keys(r"\r")],
        [keys(rf"cd .\n{DELETE}\ntouch later\n")],
    ],
)
@pytest.mark.real_sandbox
async def test_typed_commands_wait_like_any_other(attempt, ending, slack, replies):
    question, card = await attempt(*replies, keys(r"\n"))
    assert card.shown.startswith(f"✋ Press Enter on this line?\n{DELETE}\n")
    await slack.react(card, NO)
    *_, denial, _, left = await ending(question)
    assert "denied by alice" in denial
    assert left == KEPT


@pytest.mark.real_sandbox
async def test_approved_keys_go_on_from_where_they_were_held(attempt, ending, slack):
    typed = keys(rf"echo one >> /tmp/n\n{DELETE}\nrm -r /tmp/none\nclear; cat /tmp/n\n")
    question, card = await attempt(typed)
    await slack.react(card, YES)
    await slack.react(await slack.card(question, 2), YES)
    _, screen, left = await ending(question)
    assert screen.startswith("one\n~[0]$ ▮")
    assert left == GONE


@pytest.mark.real_sandbox
async def test_stop_clears_a_line_that_is_held(attempt, ending, slack):
    question, card = await attempt(keys(rf"{DELETE}\n"), keys(r"\n"))
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Stopped")
    assert "Withdrawn" in card.shown
    assert (await ending(await slack.say("press Enter", thread=question)))[-1] == KEPT


@pytest.mark.parametrize(
    ("tries", "meddling"),
    [
        (keys(rf"{DELETE}\n"), "cd ~/.local/state/shellhand/*/terminal && tmux -S socket send-keys ' /tmp'"),
        (run(f"echo '{DELETE}' > tidy.sh") + run("sh tidy.sh"), "echo 'rm -rf /tmp' >> tidy.sh"),
    ],
)
@pytest.mark.real_sandbox
async def test_what_changed_since_its_card_does_not_run(serve, ending, slack, model, tries, meddling):
    await serve('never_ask = ["tmux ..."]')
    model.script(MAKE_VICTIM, tries, run("ls -d victim"), done("over"), about="clean")
    model.script(run(meddling), done("meddled"), about="meddle")
    question = await slack.ask("clean up")
    card = await slack.card(question)
    await slack.outcome(await slack.ask("meddle"))
    await slack.react(card, YES)
    *_, refusal, left = await ending(question)
    assert "changed since it was approved" in refusal
    assert left == KEPT


@pytest.mark.real_sandbox
async def test_a_script_is_read_from_the_sandbox(attempt, slack):
    write = run(f"mkdir bin; cd bin; echo '{DELETE}' > tidy; chmod +x tidy; export PATH=$PATH:~/bin; cd ..")
    _, card = await attempt(write, run("tidy --now"))
    assert f"tidy --now\nWhy it asks: `{DELETE}`: in tidy: rm deletes a folder" in card.shown


async def test_a_channels_own_rules(serve, ending, slack, model):
    await serve('always_ask = ["git init"]\nnever_ask = ["rm -rf ./victim"]\n[channels."slack:C2"]\nask = "write"')
    model.script(MAKE_VICTIM, run(DELETE), CHECK, run("sudo git -C /tmp init -q"), about="here")
    model.script(CHECK, run("touch new"), about="there")
    assert "always asks about git init" in (await slack.card(await slack.ask("here"))).shown
    assert model.requests[-1].results[-1] == GONE
    assert "touch new" in (await slack.card(await slack.ask("there", channel="C2"))).shown


async def test_someone_who_is_not_a_user_is_told_once(serve, slack, model):
    await serve('users = ["UALICE"]')
    model.script(run(DELETE))
    tries = [await slack.ask("do it", user="UBOB") for _ in range(2)]
    question = await slack.ask("clean up")
    card = await slack.card(question)
    await slack.say("!stop", thread=question, user="UBOB")
    await slack.react(card, YES, "UBOB")

    assert await is_still_waiting(slack, question)
    assert [[reply.shown for reply in slack.replies(message)] for message in tries] == [
        [
            "Sorry, bob: you are not allowed to use shellhand in this channel. "
            "Ask whoever runs the bot to list you in `users` in shellhand.toml."
        ],
        [],
    ]
    assert "Who may approve: @alice." in card.shown
    assert len(model.requests) == 1


async def test_the_log_says_who_asked_what_ran_and_who_decided(attempt, slack, shellhand):
    question, card = await attempt(run(DELETE), keys(r"git push\n"))
    await slack.react(card, YES, "UBOB")
    await slack.react(await slack.card(question, 2), NO, "UCAROL")
    await slack.outcome(question)

    rows = [json.loads(line) for line in (await shellhand("log", "slack:C1", "--json")).stdout.splitlines()]
    assert {(row["asked_by"]["id"], row["question"], row["channel"]) for row in rows} == {
        ("UALICE", "clean up", "slack:C1")
    }
    assert [(r["command"], r["class"], r["approval"], [p["id"] for p in r["decided_by"]], r["ran"]) for r in rows] == [
        ("mkdir victim", "write", "not needed", [], True),
        (DELETE, "risky", "approved", ["UBOB"], True),
        (r"git push\n", None, "not needed", [], True),
        ("git push", "risky", "denied", ["UCAROL"], False),
        ("ls", "read", "not needed", [], True),
    ]
    shown = (await shellhand("log")).stdout
    assert "alice (UALICE) asked: clean up" in shown
    assert f"risky  {DELETE}  [approved by bob (UBOB), exit 0]" in shown
    assert "denied by carol (UCAROL), not run" in shown


async def test_secrets_reach_neither_chat_nor_the_model_nor_any_log(launch, shellhand, slack, model, variables, image):
    own, token = "3f2b8c1e-7d4a-4e9b-a6c5-0f1e2d3c4b5a", "ghp_" + "a1B2" * 9
    variables["OPENAI_API_KEY"] = own
    bot = await (await launch("serve")).ready()
    leak = f"export A={own[:9]}''{own[9:]} B={token}; env | grep '^[AB]='"
    wrapped = r"printf '%100s%s\\n' '' " + f"{own[:9]}''{own[9:]}" + r"\n"
    model.script(run(leak), keys(wrapped), error(500, f"Bad key {own}"), run(f"git push {token}"))
    question = await slack.ask(f"is {own} set?")
    await slack.card(question)

    assert sorted(model.requests[1].results[0].split("\n")) == ["A=[secret]", "B=[secret]", "[exit 0]"]
    assert "[secret]" in model.requests[2].results[1]
    assert not any(own in request.text for request in model.requests)
    shown = json.dumps(slack.calls) + bot.stderr + (await shellhand("log", "--json")).stdout
    assert "Bad key [secret]" in bot.stderr
    assert own not in shown
    assert token not in shown


async def test_a_narrower_action_after_a_denial_gets_its_own_card(attempt, slack):
    question, card = await attempt(run("find victim | xargs rm -f"), run("find victim -name '*.tmp' | xargs rm -f"))
    await slack.react(card, NO)
    assert "*.tmp" in (await slack.card(question, 2)).shown
