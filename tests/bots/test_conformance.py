"""What holds on every platform. Each test runs unchanged on both, through the real clients."""

import hashlib
import random
import re
import textwrap

import pytest
from aiohttp import web

from tests.fakes.chat import BOT
from tests.fakes.model import Held, call, done, error, run
from tests.fakes.server import LoopbackServer
from tests.support import until

YES, NO, DELETE = "white_check_mark", "x", "rm -rf ./victim"
# This marks the tests in which it matters that `serve` and a worker share the work.
with_workers_too = pytest.mark.usefixtures("either_database")


def share(path):
    return call("share_file", {"path": path})


def shown(chat, question):
    return [reply.shown for reply in chat.replies(question)]


@with_workers_too
async def test_steps_and_the_answer_are_in_the_questions_thread_once(serve, chat, model):
    await serve()
    model.script(run("echo 'a_b *c*' >> n; cat n", thought="Looking at *it*."), run("false"), done("It is **so**."))
    question = chat.write(f"{chat.mention} what is it?")
    await chat.announce(question)
    await chat.announce(question)
    assert await chat.outcome(question) == YES
    assert shown(chat, question) == [
        "Looking at *it*.\n$ echo 'a_b *c*' >> n; cat n\na_b *c*\n✓ exit 0",
        "$ false\n✗ exit 1",
        "Answer\nIt is so.",
    ]
    assert re.search(r"\n2 steps · \d+ seconds? · 330 tokens · \$0\.\d+$", chat.replies(question)[-1].whole)
    assert [request.said for request in model.requests] == [["alice: what is it?"]] * 3


@with_workers_too
async def test_steering_stopping_and_going_on(serve, chat, model, fake_sandbox):
    await serve()
    sleep = fake_sandbox.sleep()
    model.script(held := Held(run("touch unwanted")), run(f"{sleep} & {sleep}"), run("ls"), done("went on"))
    question = await chat.ask("wait")
    await held.asked.wait()
    await chat.say("just sleep", thread=question, user="UBOB")
    await chat.reply(await chat.say("!status", thread=question, user="UBOB"), "Tasks running: 1")
    held.release.set()
    await sleep.started(2)
    await chat.say("!STOP", thread=question)
    await chat.reply(question, "Stopped. Ended")
    assert (sleep.count, await chat.outcome(question)) == (0, "black_square_for_stop")

    assert await chat.outcome(await chat.say("go on", thread=question)) == YES
    assert "bob: just sleep" in model.requests[1].said
    assert model.requests[-1].results[-1] == "(no output)\n[exit 0]"
    assert "!" not in "".join(model.requests[-1].said)


@with_workers_too
async def test_a_stop_sign_and_a_stop_in_the_channel(serve, chat, model, fake_sandbox):
    await serve()
    sleep = fake_sandbox.sleep()
    model.script(run(sleep), run(sleep))
    first, _ = await chat.ask("one"), await chat.ask("two")
    await sleep.started(2)
    await chat.react(first, "octagonal_sign")
    await chat.reply(first, "Stopped")
    await chat.reply(await chat.say("!stop"), "Stopped 1 task")
    assert sleep.count == 0


async def test_a_direct_message_needs_no_mention_and_only_members_are_heard(serve, chat, model):
    await serve()
    model.script(done("hello"))
    await chat.say("hi", channel="D1", user="UOUTSIDER")
    for user in ("UGUEST", "UOTHERBOT", BOT):
        await chat.ask("do it", user=user)
    await chat.say("just chatting")
    await chat.reply(await chat.say("hi", channel="D1"), "hello")
    assert [request.said for request in model.requests] == [["alice: hi"]]


@pytest.mark.parametrize("author", ["UBOB", "UOTHERBOT"])
@with_workers_too
async def test_in_an_existing_thread_it_reads_the_parent_and_keeps_everything_there(serve, chat, model, author):
    await serve()
    model.script(run(f"{DELETE}; echo hi > f"), share("f"), error(400, "Broken."))
    parent = chat.write("disk full on /data", user=author)
    chat.write("since noon", thread=parent)
    question = await chat.ask("look into this", thread=parent)
    await chat.react(await chat.card(question), YES)

    assert await chat.outcome(question) == NO
    assert "disk full on /data\n> alice: since noon" in model.requests[0].said[0]
    assert [message for message in chat.messages if message.user == BOT] == chat.replies(parent)
    assert [reply.file for reply in chat.replies(parent) if reply.file] == [("f", b"hi\n")]
    assert "Broken." in shown(chat, parent)[-1]


async def test_code_in_an_answer_is_never_altered_and_a_table_lines_up(serve, chat, model):
    await serve()
    shell, python = "# tidy up\necho 2 * 3 * 4 && ls **/*.py <in", "def f():\n    return `x`"
    in_a_list = textwrap.indent(f"~~~\n{python}\n~~~", "   ")
    model.script(done(f"```sh\n{shell}\n```\n\n1. then\n\n{in_a_list}\n\n|a|bb|\n|-|-|\n|ccc|d|"))
    answer = (await chat.reply(await chat.ask("show"), "tidy")).shown
    assert answer.startswith(f"Answer\n{shell}\n")
    assert f"\n{python}\n" in answer
    assert answer.endswith("a    bb\n---  --\nccc  d")


@pytest.mark.real_sandbox
async def test_long_output_and_long_answers_arrive_within_the_limits(serve, chat, model):
    await serve()
    chat.burst = 100
    lines = [f"line {n} && <more> *x* " + "y" * 26 for n in range(200)]
    floods = [run("sleep 0.3; seq 1 200000"), run("sleep 0.3; printf '&```%.0s' {1..2500}")]
    model.script(*floods, done(f"```{'t' * 300}\n" + "\n".join(lines) + "\n```"))
    question = await chat.ask("flood")
    await chat.outcome(question)
    numbers, marks, *answer = shown(chat, question)
    assert "\n8\n… 199,984 lines left out …\n199993\n" in numbers
    assert "the whole output is in /root/" in numbers
    assert "&```&```" in marks
    assert "more characters" in marks
    assert "\n".join(answer).split("\n") == ["Answer", *lines]


async def test_nothing_pings_or_unfurls(serve, chat, model, fake_sandbox):
    await serve()
    text = "<!channel> @everyone https://example.com"
    sleep = fake_sandbox.sleep()
    model.script(run(f"{sleep}; echo '{text}'", thought=text), done(text))
    question = await chat.ask("print")
    await chat.reply(question, "running")  # The message is then edited too.
    await sleep.end()
    await chat.outcome(question)
    assert [(text in reply.shown, reply.can_ping_or_unfurl) for reply in chat.replies(question)] == [(True, False)] * 2


@with_workers_too
async def test_a_long_command_shows_its_latest_output_and_time(serve, chat, model, tune, fake_sandbox):
    tune(live_output_seconds=0.1)
    await serve()
    fake_sandbox.script("make", f"\x1b[1m5%\r90% ghp_{'a1' * 18}\n")
    model.script(run("seq 1 20; make; sleep 600"))
    question = await chat.ask("build")
    step = await chat.reply(question, "\n20\n90% [secret]\n⏳ running for ")
    assert "\n12\n" not in step.shown
    assert chat.replies(question) == [step]


@pytest.mark.parametrize("fault", ["429", "500", "lost reply"])
@with_workers_too
async def test_a_failing_post_delays_messages_and_loses_repeats_or_reorders_none(serve, chat, model, fault):
    await serve()
    chat.faults["post"] += [None, None, chat.fault(fault)]
    model.script(*(run(f"echo {n}") for n in (0, 1, 1, 3, 4)), done("counted"))
    question = await chat.ask("count")
    await chat.outcome(question)
    assert shown(chat, question) == [*(f"$ echo {n}\n{n}\n✓ exit 0" for n in (0, 1, 1, 3, 4)), "Answer\ncounted"]


@with_workers_too
async def test_a_channel_that_is_rate_limited_holds_up_neither_stop_nor_another_channel(
    serve, chat, model, fake_sandbox
):
    await serve()
    sleep = fake_sandbox.sleep()
    chat.faults["post"] += [chat.fault("long 429")]
    model.script(run(sleep), done("prompt"))
    slow = await chat.ask("wait")
    await sleep.started()
    await until(lambda: not chat.faults["post"])
    await chat.say("!stop", thread=slow)
    await chat.reply(await chat.ask("hi", channel="C2"), "prompt")
    await until(lambda: sleep.count == 0)
    assert chat.replies(slow) == []


async def test_a_progress_edit_that_is_rate_limited_holds_up_no_stop_reply(serve, chat, model, tune, fake_sandbox):
    tune(live_output_seconds=0.1, edit_timeout_seconds=0.2)
    await serve()
    chat.faults["edit"] += [chat.fault("long 429")]
    model.script(run(fake_sandbox.sleep()))
    question = await chat.ask("wait")
    await until(lambda: not chat.faults["edit"])
    await chat.say("!stop", thread=question)
    await chat.reply(question, "Stopped")


@with_workers_too
async def test_a_final_edit_that_is_rate_limited_holds_up_no_answer_and_is_made_later(
    serve, chat, model, tune, fake_sandbox
):
    tune(edit_timeout_seconds=0.2)
    await serve()
    chat.faults["edit"] += [chat.fault("429") for _ in range(100)]
    model.script(run(f"{(sleep := fake_sandbox.sleep())}; echo $((6 * 7))"), done("over"))
    await chat.reply(question := await chat.ask("wait"), "running")
    await sleep.end()
    await chat.reply(question, "over")
    assert "running" in shown(chat, question)[0]
    chat.faults["edit"].clear()
    await chat.reply(question, "42\n✓ exit 0")
    assert len(chat.replies(question)) == 2


@with_workers_too
async def test_a_deleted_message_or_a_lost_channel_jams_nothing(serve, chat, model, fake_sandbox):
    await serve()
    sleep = fake_sandbox.sleep()
    model.script(run(f"{sleep}; echo $((6 * 7))"), done("over"), about="first")
    model.script(held := Held(run("true")), done("unheard"), about="second")
    first = await chat.ask("first")
    chat.messages.remove(await chat.reply(first, "running"))
    await sleep.started()
    await chat.ask("second", channel="C2")
    await held.asked.wait()
    chat.remove_bot_from("C2")
    held.release.set()
    await sleep.end()
    await chat.outcome(first)
    assert shown(chat, first)[0].endswith("42\n✓ exit 0")
    await until(lambda: len(model.requests) == 4)


async def test_it_hears_again_after_a_reconnect(serve, chat, model):
    await serve()
    model.script(done("still here"))
    await chat.drop_sockets()
    await chat.reply(await chat.ask("there?"), "still here")


@with_workers_too
async def test_only_approvers_count_and_a_removed_vote_does_not(serve, chat, model):
    await serve(f"approvals = 2\napprovers = {[chat.id_of(name) for name in ('UBOB', 'UCAROL', 'UGUEST', BOT)]}")
    model.script(run(f"{DELETE}; echo ran"), done("over"))
    question = await chat.ask("clean")
    card = await chat.card(question)
    assert f"{DELETE}; echo ran\nWhy it asks: rm deletes" in card.shown
    assert "Who may approve: @bob, @carol" in card.shown
    await chat.react(card, YES, "UBOB")
    await chat.unreact(card, YES, "UBOB")
    for user in ("UCAROL", "UGUEST", BOT, "UALICE"):
        await chat.react(card, YES, user)
    await chat.reply(question, "alice: you are not allowed to approve")
    await chat.reply(await chat.say("!status"), "waiting for approval")

    await chat.react(card, "+1::skin-tone-4", "UBOB")
    await chat.outcome(question)
    assert card.shown.startswith("✅ Approved by @carol, @bob")
    assert model.requests[-1].results == ["ran\n[exit 0]"]


async def test_an_empty_list_of_approvers_means_nobody(serve, chat, model):
    await serve("approvers = []")
    model.script(run(DELETE))
    question = await chat.ask("clean")
    card = await chat.card(question)
    await chat.react(card, YES)
    await chat.reply(question, "not allowed")
    assert "Who may approve: nobody" in card.shown
    assert len(model.requests) == 1


@with_workers_too
async def test_with_cards_open_in_two_threads_each_answers_only_its_own(serve, chat, model):
    await serve()
    model.script(run("rm -rf a; echo a"), done("over"), about="first")
    model.script(run("rm -rf b; echo b"), done("over"), about="second")
    first, second = await chat.ask("first"), await chat.ask("second")
    await chat.card(first)
    await chat.react(await chat.card(second), YES)
    await chat.outcome(second)
    assert model.requests[-1].results == ["b\n[exit 0]"]
    await chat.react(await chat.card(first), NO)
    await chat.outcome(first)
    assert "denied by alice" in model.requests[-1].results[0]


@pytest.mark.parametrize("when", ["while it is down", "afterwards"])
@with_workers_too
async def test_a_card_from_before_a_restart_is_honoured(serve, chat, model, when):
    bot = await serve()
    model.script(run(f"{DELETE}; echo line >> n; cat n"), done("over"))
    question = await chat.ask("clean")
    card = await chat.card(question)
    await bot.aclose()
    if when == "while it is down":
        card.reactions[YES].append("UBOB")
    await serve()
    if when == "afterwards":
        await chat.react(card, YES, "UBOB")
    await chat.outcome(question)
    assert model.requests[-1].results == ["line\n[exit 0]"]


@pytest.mark.parametrize("command", [("true && " * 100 + f"{DELETE} #").ljust(2900, "<"), f"{DELETE} # ```"])
async def test_an_approver_can_read_the_entire_command(serve, chat, model, command):
    await serve()
    model.script(run(command), done("over"))
    question = await chat.ask("clean")
    await chat.react(card := await chat.card(question), YES)
    await chat.outcome(question)
    assert card.shown.startswith("✅ Approved by @alice")
    assert chat.replies(question)[0].file == ("command.txt", command.encode()) or command in card.shown


@pytest.mark.parametrize(("chat", "either_sandbox"), [("slack", "local"), ("discord", "ssh")], indirect=True)
@with_workers_too
async def test_attached_files_are_in_the_sandbox_before_the_model_is_called(serve, chat, model, either_sandbox):
    await serve(either_sandbox)
    data = random.Random(1).randbytes(3_000_000)

    def look(request):
        paths = [said.rpartition(" ")[2].rstrip("]") for said in request.said[1:]]
        return run(f"sha256sum < {paths[0]}; basename -a {' '.join(paths)}")

    model.script(look, done("counted"))
    await chat.outcome(await chat.ask("count", files={"my data.csv": data, "../../-$(x).sh": b""}))
    assert model.requests[-1].results == [f"{hashlib.sha256(data).hexdigest()}  -\nmy_data.csv\n___x_.sh\n[exit 0]"]


class Stranger(LoopbackServer):
    hits = 0

    def routes(self):
        return [web.get("/", self._hit)]

    async def _hit(self, _):
        self.hits += 1
        return web.Response()


@pytest.mark.parametrize("fault", ["too large", "larger than it says", "elsewhere"])
async def test_a_file_that_cannot_be_taken_is_refused_clearly(serve, chat, model, stack, tune, fault):
    tune(max_upload_bytes=10**6)
    await serve()
    model.script(done("sorry"))
    stranger = await stack.enter_async_context(Stranger())
    question = chat.write(f"{chat.mention} look", files={"big.bin": bytes(10**6 + 1)})
    if fault != "too large":
        chat.attachment(question)["size"] = 5
    if fault == "elsewhere":
        chat.attachment(question).update(url=stranger.origin, url_private_download=stranger.origin)
    await chat.announce(question)
    await chat.outcome(question)
    words = "own file host" if fault == "elsewhere" else "larger than the limit of 1 MB"
    assert shown(chat, question)[0].startswith("⚠️ I could not take big.bin")
    assert (words in shown(chat, question)[0], words in model.requests[0].text, stranger.hits) == (True, True, 0)


@pytest.mark.real_sandbox
@with_workers_too
async def test_sharing_files(serve, chat, model):
    await serve()
    chat.faults["files.completeUploadExternal"] += [chat.fault("lost reply")]
    make = (
        f"mkdir out; cd out; printf '\\x89PNG\\xff' > plot.png; truncate -s 500000001 big; echo ghp_{'a1' * 18} > log"
    )
    model.script(
        run(make), share("plot.png"), run("rm plot.png"), share("~/out/log"), share("big"), share("no"), share(".env")
    )
    question = await chat.ask("plot")
    assert (await chat.card(question)).shown.startswith(
        "✋ Share this file?\n.env\nWhy it asks: .env holds credentials"
    )
    await chat.reply(question, "there is no")
    assert [reply.file for reply in chat.replies(question) if reply.file] == [
        ("plot.png", b"\x89PNG\xff"),
        ("log", b"[secret]\n"),
    ]
    *_, too_big, missing = model.requests[-1].results
    assert "larger than the limit of 500 MB. Share it in parts" in too_big
    assert "/out/no" in missing
