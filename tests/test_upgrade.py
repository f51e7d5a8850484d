"""Each past release is run for real and ended in the middle of its work. This one must go on from there."""

import json
import time
from pathlib import Path

import pytest

from tests.fakes.model import Held, done, error, keys, run
from tests.fakes.slack import rate_limited
from tests.support import ROOT, Sleep, until

RELEASES = (ROOT / "tests/releases.txt").read_text().split()
YES = "white_check_mark"
SETTINGS = """
[defaults]
sandbox = "local"
network = ["public", "example.com"]
memory_mb = 2048
cpus = 2
max_processes = 400
disk_mb = 5000
idle_seconds = 900
setup = "setup.sh"
env = ["REGION"]
extra_prompt = "team.md"
max_tasks = 8
messages_per_minute = 200
max_steps = 40
max_seconds = 3000
max_tokens = 1000000
daily_tokens = 9000000
context_tokens = 50000
ask = "risky"
always_ask = ["apt-get install"]
never_ask = ["git push origin ..."]
approval_timeout = 800

[channels."slack:C1"]
users = ["UALICE", "UBOB", "UCAROL"]
approvers = ["UBOB", "UCAROL"]
approvals = 2
"""
# Each of these steps waits on a card. The scripts are part of what was approved.
HELD = {
    "plain": run("rm -rf ~/plain"),
    "scripted": run("python3 ~/hello.py; bash ~/tidy.sh"),
    "typed": keys(r"rm -rf ~/typed\n"),
}

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


@pytest.fixture(params=RELEASES, ids=lambda commit: commit[:7])
def release(request):
    installed = ROOT / ".venv/releases" / request.param / "venv/bin/shellhand"
    assert installed.exists(), "That release is missing. Run scripts/prepare-releases."
    return installed


@pytest.fixture
def start(launch, either_database):
    async def start_all(installed=None):
        roles = ["serve", "worker"] if either_database else ["serve"]
        return [await program.ready() for program in [await launch(role, installed=installed) for role in roles]]

    return start_all


async def end(program):
    program.process.terminate()
    await program.ended()


async def test_all_that_a_release_left_goes_on(release, start, shellhand, slack, model, image):
    slack.burst = 1000
    Path(".env").write_text("REGION=north\n")
    Path("shellhand.toml").write_text(SETTINGS)
    Path("setup.sh").write_text("echo once >> /opt/set-up")
    Path("team.md").write_text("Be brief.")
    old_serve, *old_workers = await start(release)

    await slack.reply(await slack.say("!remember Logs are in /srv"), "I will remember")
    model.script(run("mkdir work; cd work; export STEP=one"), done("The first answer."), about="history")
    await slack.outcome(history := await slack.ask("history"))
    scripts = "echo 'rm -rf ~/scripted' > tidy.sh; echo 'print(1)' > hello.py"
    await slack.outcome(await slack.say(f"!run mkdir plain scripted typed; {scripts}"))
    await slack.outcome(await slack.say("!run echo kept > /opt/file", channel="C2"))
    assert (await shellhand("sandboxes", "stop", "slack:C2", installed=release)).status == 0

    cards = {}
    for name, reply in HELD.items():
        model.script(reply, run(f"ls -d ~/{name}"), done("over"), about=name)
        question = await slack.ask(name)
        cards[name] = question, await slack.card(question)
        await slack.react(cards[name][1], YES, "UBOB")
    sleep = Sleep()
    model.script(run(f"echo line >> n; {sleep} & wait; cat n"), done("Joined."), about="running")
    running = await slack.ask("running")
    await slack.reply(running, str(sleep))
    await sleep.started()
    trail = (await shellhand("log", "--json", installed=release)).stdout.splitlines()

    for worker in old_workers:
        await end(worker)
    model.script(done("From the queue."), about="queued")
    queued = await slack.ask("queued") if old_workers else None
    await end(old_serve)

    kept = [json.loads(line) for line in (await shellhand("log", "--json")).stdout.splitlines()]
    assert len(kept) == len(trail) > 0
    assert all(json.loads(old).items() <= new.items() for old, new in zip(trail, kept, strict=True))
    await start()

    if queued:
        await slack.reply(queued, "From the queue.")
    await sleep.end()
    await slack.reply(running, "Joined.")
    assert model.requests[-1].results == ["line\n[exit 0]"]
    assert len(slack.replies(running)) == 2

    for name, (question, card) in cards.items():
        await slack.react(card, YES, "UCAROL")
        assert await slack.outcome(question) == YES
        assert card.shown.startswith("✅ Approved by @bob, @carol")
        assert "No such file" in model.requests[-1].results[-1], name

    model.script(run("echo $PWD $STEP $(rev <<< $REGION); cat /opt/set-up"), done("Still here."), about="history")
    await slack.say("and now?", thread=history)
    await slack.reply(history, "Still here.")
    last = model.requests[-1]
    assert last.results[-1] == "/root/work one htron\nonce\n[exit 0]"
    assert "The first answer." in last.text
    assert "Be brief." in last.body["instructions"]
    assert "Logs are in /srv" in last.body["instructions"]

    await slack.reply(await slack.say("!run cat /opt/file /opt/set-up", channel="C2"), "\nkept\nonce\n✓ exit 0")
    assert "The first answer." in (await shellhand("export", history.ts)).stdout
    await slack.reply(await slack.say("!cost"), "• earlier: ")


async def test_logs_that_the_first_release_damaged_open_again(start, slack, model, variables, image):
    """It masked every string of an event, so these values overwrote a type, a tool's name and a message's id."""
    variables |= {"LOG_LEVEL": "notice", "MODE": "keys", "BUILD": str(int(time.time()))[:4]}
    Path("shellhand.toml").write_text('[defaults]\nenv = ["LOG_LEVEL", "MODE", "BUILD"]')
    old = await start(ROOT / ".venv/releases" / RELEASES[0] / "venv/bin/shellhand")
    # That release gives up a reaction to a masked id for good. A rate limit leaves the reaction to this one.
    slack.faults["reactions.add"] += [rate_limited(3600) for _ in range(20)]
    model.script(error(400), Held())
    await slack.ask("refuse this")
    await until(lambda: len(model.requests) == 2)
    typed, helped = await slack.say("!keys true"), await slack.say("!help")
    await until(lambda: any(arguments.get("name") == YES for _, arguments in slack.calls))
    for program in old:
        program.process.kill()
        await program.ended(may_have_failed=True)

    slack.faults["reactions.add"].clear()
    await start()
    await slack.reply(helped, "I have a Linux computer")
    assert await slack.outcome(typed) == YES
    await slack.reply(await slack.say("!status"), "Tasks running: none")
    assert len(model.requests) == 2
    model.script(done("It opens."))
    await slack.ask("and now?", thread=typed)
    await slack.reply(typed, "It opens.")
