"""`!undo`, and the cards that `ask = "outside"` spares because of it, in real sandboxes."""

import pytest

from tests.fakes.model import Held, call, done, error, keys, run
from tests.support import Sleep, until

YES, NO = "white_check_mark", "x"
REPOSITORY = (
    "git init -q repo && cd repo && mkdir src empty && echo one > src/a && echo two > b && echo three > gone && "
    "ln -s b link && chmod 750 b && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first && "
    "echo uncommitted > notes && cd"
)
# This prints all that an undo must put back.
EVERYTHING = (
    "cd ~/repo; find . -path ./.git -prune -o -printf '%p %m %l\\n' -type f -exec cat {} \\; | sort | md5sum; cd"
)


class Team:
    def __init__(self, chat, model):
        self.chat, self.model = chat, model
        chat.burst = 1000

    async def run(self, command, **options):
        request = await self.chat.say(f"!run {command}", **options)
        assert await self.chat.outcome(request) == YES
        return self.chat.replies(request)[-1].shown.split("\n", 1)[1].removesuffix("✓ exit 0").strip()

    async def task(self, *replies):
        self.model.script(*replies, done("Over."))
        question = await self.chat.ask("work")
        assert await self.chat.outcome(question) == YES
        return question

    async def undo(self, question):
        await self.chat.outcome(await self.chat.say("!undo", thread=question))
        return self.report(question)

    def report(self, question):
        replies = self.chat.replies(question)
        step = next(reply for reply in reversed(replies) if "Restored" in reply.shown)
        return step.shown + (replies[-1].file[1].decode() if replies[-1].file else "")


@pytest.fixture(params=["slack", "discord"])
def chat(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def team(slack, model):
    return Team(slack, model)


async def test_it_puts_back_what_any_tool_changed_and_leaves_history_alone(serve, team, any_sandbox):
    bot = await serve(f'{any_sandbox}ask = "never"')
    await team.run(REPOSITORY)
    before = await team.run(EVERYTHING)
    question = await team.task(
        call("write_file", {"path": "repo/new/deep/file", "content": "new"}),
        call("edit_file", {"path": "repo/src/a", "old": "one", "new": "1"}),
        run("cd repo; rm gone notes link; rmdir empty; chmod 600 b; mkdir gone; touch gone/x 'odd\nname'"),
        call("run_code", {"language": "python", "code": "import os; os.rename('src', 'lib')"}),
        keys(r"echo typed >> ~/repo/b; echo out > /tmp/outside\n"),
        run("git add -A; git -c user.name=a -c user.email=a@example.com commit -qm second; git push; true"),
    )
    history = await team.run("cat repo/.git/index repo/.git/logs/HEAD | md5sum")
    await bot.aclose()
    await serve(f'{any_sandbox}ask = "never"')

    report = await team.undo(question)
    assert await team.run(EVERYTHING) == before
    assert await team.run("cat repo/.git/index repo/.git/logs/HEAD | md5sum") == history
    assert await team.run("find /tmp -maxdepth 1 -name outside | wc -l") == "0"
    assert "Restored 5 files, removed 5" in report
    assert "history stay as they are in" in report
    assert "git push" in report.partition("Can't be taken back")[2]


async def test_it_leaves_alone_what_changed_since_and_tells_the_agent(serve, chat, model):
    team = Team(chat, model)
    await serve()
    await team.run("echo old | tee a b c")
    question = await team.task(run("echo task | tee a b made"))
    await team.run("echo person | tee b c made")
    model.script(done(""))
    await chat.outcome(await chat.say("thanks", thread=question))
    report = await team.undo(question)
    assert await team.run("cat a b c made") == "old\nperson\nperson\nperson"
    assert "Restored 1 file, left alone 2" in report
    assert "Restored 0 files" in await team.undo(question)

    model.script(done("Yes."))
    await chat.outcome(await chat.say("is it back?", thread=question))
    assert "alice asked to undo the files that your last task changed: Restored 1" in model.requests[-1].text


async def test_where_tasks_overlapped_it_lists_the_files_and_asks(serve, chat, model):
    team = Team(chat, model)
    await serve('ask = "never"')
    model.script(run("echo mine > mine"), held := Held(done("Over.")), about="first")
    question = await chat.ask("first")
    await held.asked.wait()
    await team.task(run("echo theirs > theirs"))
    held.release.set()
    await chat.outcome(question)
    for number, vote, left in ((1, NO, "mine\ntheirs"), (2, YES, "theirs")):
        request = await chat.say("!undo", thread=question)
        card = await chat.card(question, number)
        assert "Would remove:\n  /root/mine\nWhy it asks: another task" in card.shown
        await chat.react(card, vote)
        await chat.outcome(request)
        assert await team.run("ls") == left


async def test_it_covers_a_task_that_was_stopped_or_failed(serve, team, slack, model):
    await serve()
    model.script(run(f"echo x > stopped; {(sleep := Sleep())}"), run("echo x > failed"), error(400))
    question = await slack.ask("go")
    await sleep.started()
    await slack.reply(await slack.say("!undo", thread=question), "still running")
    await slack.say("!stop", thread=question)
    await slack.outcome(question)
    assert "removed 1" in await team.undo(question)
    await slack.outcome(await slack.say("again", thread=question))
    assert "removed 1" in await team.undo(question)


async def test_many_files_of_one_folder_take_one_line(serve, team):
    await serve()
    report = await team.undo(await team.task(run("mkdir cache; touch cache/{1..30} config")))
    assert "made them:\n  /root/cache/ (30 files)\n  /root/config\n" in report


async def test_with_nothing_to_undo_it_says_why(serve, team, slack):
    await serve()
    await slack.reply(await slack.say("!undo"), "Restored nothing, since no task")
    question = await team.task(run("ls"))
    await slack.reply(await slack.say("!undo", thread=question), "only looked")
    assert await team.run("ls ~/.local/state/shellhand/*/ | grep -c undo; true") == "0"


async def test_what_is_too_large_is_named_and_never_destroyed(serve, team):
    await serve('ask = "never"')
    await team.run("mkdir data; for n in {1..60}; do truncate -s 9M data/$n; done; truncate -s 11M moved packed")
    question = await team.task(run("mv moved renamed; gzip packed; echo x > small"))
    report = await team.undo(question)
    assert "unreadable):\n  /root/data\n" in report
    assert "the right to write:\n  /root/packed\n" in report
    assert await team.run("ls") == "data\nmoved\npacked.gz\nsmall"


@pytest.mark.parametrize("move", ["mv data archive", "mv .cache/models archive"])
async def test_what_was_moved_out_of_a_place_with_no_copy_stays(serve, team, move):
    await serve()
    await team.run("mkdir -p data .cache/models; truncate -s 9M data/{1..60} .cache/models/1")
    await team.undo(await team.task(run(f"sh -c '{move}'")))
    assert await team.run("find . -name 1 -size +1M -not -path '*/set-aside/*' | wc -l") == "2"


async def test_a_renamed_project_comes_back_whole_and_what_a_task_made_is_set_aside(serve, team):
    await serve()
    await team.run(f"{REPOSITORY}; mkdir -p repo/node_modules/a repo/.cargo; touch repo/.cargo/config.toml")
    before = await team.run("find repo | sort | md5sum")
    report = await team.undo(await team.task(run("mv repo shop; mkdir -p new/node_modules/b")))
    assert (await team.run("find repo | sort | md5sum"), await team.run("ls")) == (before, "repo")
    assert "history" not in report
    assert "b" in await team.run(f"ls {report.partition('for a week in ')[2].split()[0]}/root/new/node_modules")


async def test_outside_asks_about_what_another_program_has_written_since(serve, team, slack, model):
    await serve('ask = "outside"')
    await team.run(f"mkdir out; ({(sleep := Sleep())}; echo result > out/r) > /dev/null 2>&1 &")
    model.script(run("touch x"), held := Held(run("rm -r out")))
    question = await slack.ask("go")
    await held.asked.wait()
    await sleep.end()
    await until(lambda: has_result(team), every=0.1)
    held.release.set()
    await slack.card(question)


async def has_result(team):
    return await team.run("ls out") == "r"


async def test_a_damaged_store_costs_one_task_its_undo_and_no_step(serve, team):
    await serve()
    await team.task(run("touch a"))
    await team.run("for db in ~/.local/state/shellhand/*/undo.db; do yes | head -c 9000 > $db; done")
    assert "Restored nothing: the store of copies failed" in await team.undo(await team.task(run("touch b")))
    assert "removed 1" in await team.undo(await team.task(run("touch c")))


async def test_outside_spares_what_undo_takes_back(serve, team):
    await serve('ask = "outside"')
    await team.run(f"{REPOSITORY}; mkdir /tmp/scratch; echo kept > /tmp/scratch/f")
    before = await team.run(EVERYTHING)
    question = await team.task(
        run("rm -rf /tmp/scratch; cd repo; echo x >> b; git reset -q --hard; git clean -qfd"),
        run("find . -name '*.pyc' -delete; rm -r src/*; chmod -R go-r src; pkill no-such-program; true"),
        run("git clone -q . /tmp/clone"),
        run("rm -rf /tmp/clone"),
    )
    await team.undo(question)
    assert (await team.run(EVERYTHING), await team.run("cat /tmp/scratch/f")) == (before, "kept")


async def test_outside_asks_about_what_undo_cannot_take_back(serve, team, slack, model):
    await serve('ask = "outside"')
    await team.run(f"{REPOSITORY}; mkdir big; truncate -s 11M big/file")
    commands = [
        "rm -rf repo",
        "rm -rf repo/.git",
        "rm -r big",
        "find repo -type f -delete",
        "mv big b && rm -r b",
        "git push",
    ]
    model.script(*map(run, commands), done("Over."))
    question = await slack.ask("go")
    for number, command in enumerate(commands, 1):
        card = await slack.card(question, number)
        assert f"\n{command}\n" in card.shown
        await slack.react(card, NO)
    await slack.card(await slack.say("!run rm -r repo/src"))


async def test_outside_asks_about_everything_on_a_teams_own_host(serve, slack, model, on_ssh):
    await serve(f'{on_ssh}ask = "outside"')
    model.script(run("pkill no-such-program"))
    await slack.card(await slack.ask("go"))
