"""The main job, with the real Slack and OpenAI clients."""

import pytest

from tests.fakes.model import Held, Says, done, error, keys, run
from tests.fakes.slack import BOT
from tests.support import until

WAIT_FOR_GO = "until [ -e /tmp/go ]; do sleep 0.01; done"


@pytest.mark.parametrize(
    ("either_sandbox", "api"), [("local", "responses"), ("ssh", "chat")], indirect=["either_sandbox"]
)
async def test_a_task_of_several_steps_shows_in_its_thread(serve, slack, model, variables, either_sandbox, api):
    variables["SHELLHAND_MODEL_API"] = api
    await serve(either_sandbox)
    model.script(
        run("mkdir logs && cd logs && head -c 3000 /dev/zero > big.log", thought="Making a file."),
        Says(text="Checking a guess.") + run("cat small.log"),
        run("wc -c *"),
        done("It is **big.log**."),
    )
    question = await slack.ask("why is the disk full?")

    assert await slack.outcome(question) == "white_check_mark"
    assert [reply.shown for reply in slack.replies(question)] == [
        "Making a file.\n$ mkdir logs && cd logs && head -c 3000 /dev/zero > big.log\n✓ exit 0",
        "Checking a guess.\n$ cat small.log\ncat: small.log: No such file or directory\n✗ exit 1",
        "$ wc -c *\n3000 big.log\n✓ exit 0",
        "Answer\nIt is big.log.",
    ]
    assert len(slack.messages) == 5
    assert model.requests[0].said == ["alice: why is the disk full?"]
    assert model.requests[-1].results[-1] == "3000 big.log\n[exit 0]"


@pytest.mark.real_sandbox
async def test_two_threads_run_side_by_side_and_a_step_is_edited_when_it_ends(serve, slack, model):
    await serve()
    model.script(run(f"{WAIT_FOR_GO}; cat /tmp/go"), done("first"), about="slow")
    model.script(run("echo shared > /tmp/draft; mv /tmp/draft /tmp/go"), done("second"), about="quick")
    slow = await slack.ask("slow")
    step = await slack.reply(slow, "⏳ running")
    assert slow.emoji == {"eyes"}
    quick = await slack.ask("quick", user="UBOB")

    assert [await slack.outcome(slow), await slack.outcome(quick)] == ["white_check_mark"] * 2
    assert step.shown.endswith("\nshared\n✓ exit 0")
    assert [len(slack.replies(slow)), len(slack.replies(quick))] == [2, 2]
    assert not any("slow" in request.text and "quick" in request.text for request in model.requests)


async def test_a_reply_steers_a_running_task(serve, slack, model, fake_sandbox):
    await serve()
    model.script(run(sleep := fake_sandbox.sleep()) + run("touch planned"), run("ls"), done("steered"))
    question = await slack.ask("tidy up")
    await slack.reply(question, "running")
    await slack.say("leave the logs alone", thread=question, user="UBOB")
    await sleep.end()

    await slack.reply(question, "steered")
    last = model.requests[-1]
    assert last.said == ["alice: tidy up", "bob: leave the logs alone"]
    assert "a new message came first" in last.results[1]
    assert last.results[2] == "(no output)\n[exit 0]"


async def test_a_reply_that_comes_as_the_answer_is_written_is_not_lost(serve, slack, model):
    await serve()
    model.script(held := Held(done("one")), done("two"))
    question = await slack.ask("count")
    await held.asked.wait()
    follow_up = await slack.say("and the other folder?", thread=question)
    held.release.set()

    assert await slack.outcome(follow_up) == "white_check_mark"
    assert [reply.shown for reply in slack.replies(question)] == ["Answer\none", "Answer\ntwo"]
    assert model.requests[-1].items[-1]["content"] == "alice: and the other folder?"


async def test_a_follow_up_has_the_history_and_the_folder(serve, slack, model):
    await serve()
    model.script(run("mkdir work; cd work"), Says(text="Moved."), run("pwd"), done("there"))
    question = await slack.ask("go to work")
    await slack.outcome(question)
    await slack.say("<@UBOB> look at this", thread=question)
    await slack.outcome(await slack.say("where are you?", thread=question))

    first, background, second = model.requests[-1].said
    assert (first, second) == ("alice: go to work", "alice: where are you?")
    assert background.endswith("> alice: @bob look at this")
    assert "Moved." in model.requests[-1].text
    assert model.requests[-1].results[-1] == "/root/work\n[exit 0]"


async def test_editing_in_vim_with_a_suspend_and_a_resume(serve, slack, model, team_host):
    await serve(team_host.toml())
    screens = []

    def once_showing(text, reply):
        """Looks again until the screen is ready, as a model would."""

        def decide(request):
            if text not in request.results[-1]:
                model.put_back(decide)
                return keys("", 0.2)
            screens.append(request.results[-1])
            return reply

        return decide

    model.script(
        keys(r"vim notes.txt\n", 0.2),
        once_showing("[New]", keys(r"ifirst line\e", 0.2)),
        once_showing("first lin▮", keys(r"\x1a")),
        once_showing("Stopped", keys(r"fg\n", 0.2)),
        once_showing("first lin▮", keys(r"osecond line\e:wq\n")),
        once_showing("~[0]$ ▮", run("cat notes.txt")),
        done("edited"),
    )
    assert await slack.outcome(await slack.ask("take notes")) == "white_check_mark"
    assert 'Cursor info: row=0, col=9, char="e"' in screens[1]
    assert "vim notes.txt\n~[148]$ ▮" in screens[2]
    assert model.requests[-1].results[-1] == "first line\nsecond line\n[exit 0]"


async def test_one_task_has_the_keyboard_until_it_ends(serve, slack, model):
    await serve()
    model.script(keys(r"echo first\n"), held := Held(done("over")), about="play")
    model.script(keys("x"), keys("", 0), done("later"), keys(r"echo $((6 * 7))\n"), done("typed"), about="type")
    first = await slack.ask("play a game")
    await held.asked.wait()
    second = await slack.ask("type something", user="UBOB")
    await slack.outcome(second)
    refused, looked = model.requests[-1].results
    assert "alice asked for ('play a game') has the keyboard" in refused
    assert "first\n~[0]$ ▮" in looked

    held.release.set()
    await slack.outcome(first)
    await slack.outcome(await slack.say("now?", thread=second))
    assert "42\n" in model.requests[-1].results[-1]


@pytest.mark.parametrize(
    "parent",
    [
        {"text": "disk full on /data"},
        {"text": "disk full on /data", "user": "UOTHERBOT", "bot_id": "B2"},
        {"text": "", "user": None, "bot_id": "B2", "attachments": [{"text": "disk full on /data"}]},
    ],
)
async def test_called_into_a_thread_it_reads_it_first_and_answers_there(serve, slack, model, parent):
    await serve()
    model.script(run("true"), error(400, "Broken."))
    root = slack.write(**parent)
    for number in range(20):
        slack.write(f"remark {number}", thread=root, user="UBOB")
    await slack.say("not for the bot", thread=root)
    question = await slack.ask("look into this", thread=root)

    assert await slack.outcome(question) == "x"
    background, request = model.requests[0].said
    assert background.count("disk full on /data") == 1
    assert "> bob: remark 19\n> alice: not for the bot" in background
    assert request == "alice: look into this"
    assert [message for message in slack.messages if message.fields["user"] == BOT] == slack.replies(root)
    assert "Broken." in slack.replies(root)[-1].shown


async def test_only_members_who_address_it_are_heard(serve, slack, model):
    await serve()
    model.script(done("heard"))
    for user in ("UGUEST", "UOUTSIDER", "UOTHERBOT", "UUNKNOWN", BOT):
        await slack.ask("do it", user=user)
    await slack.ask("do it", bot_id="B2")
    await slack.ask("do it", subtype="message_changed")
    await slack.say("just chatting")
    await slack.deliver({"type": "team_join"})
    question = await slack.ask("real question")

    await slack.outcome(question)
    await slack.say("sneak in", thread=question, user="UGUEST")
    await slack.reply(await slack.say("!status"), "Tasks running: none")
    assert [request.said for request in model.requests] == [["alice: real question"]]
    assert sum(message.fields.get("bot_id") == "BBOT" for message in slack.messages) == 2


@pytest.mark.real_sandbox
async def test_help_and_status_need_no_model(serve, slack, model):
    await serve()
    model.script(run("true"), Held())
    question = await slack.ask("a long job")
    await until(lambda: len(model.requests) == 2)

    await slack.reply(await slack.ask("!HELP"), "!stop")
    await slack.reply(await slack.ask(""), "!stop")
    status = await slack.reply(await slack.say("!Status", thread=question), "Channel: slack:C1")
    assert "Sandbox: local" in status.shown
    assert "Spend: 100 tokens in, 10 out" in status.shown
    assert "alice: a long job (1 step so far)" in status.shown
    assert len(model.requests) == 2


async def test_an_unreachable_sandbox_fails_the_task_with_its_cause(serve, slack, model, team_host):
    team_host.known_hosts.write_text("")
    await serve(team_host.toml())
    model.script(run("true"), done("fine"))
    question = await slack.ask("anything")
    assert await slack.outcome(question) == "x"
    assert "host key" in slack.replies(question)[0].shown
    assert await slack.outcome(await slack.say("never mind", thread=question)) == "white_check_mark"
