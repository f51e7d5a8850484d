"""Plays each guide with the settings on its page, and compares the conversation there with the real one."""

import hmac
import json
import re
import textwrap
from pathlib import Path

import aiohttp
import psycopg
import pytest
from yarl import URL

from tests.fakes.chat import BOT
from tests.fakes.model import call, done, run
from tests.fakes.slack import USERS
from tests.fakes.team_host import TeamHost
from tests.manual import blocks, settings_in
from tests.support import PSQL_PACKAGES

pytestmark = pytest.mark.slow

EMOJI = {"white_check_mark": "✅", "x": "❌"}
YES, NO = EMOJI
SECRET = "a-secret-for-the-guides"
SERVER = 'sandbox = "ssh://agent@web-1.example.com"\nssh_key = "~/.ssh/shellhand"\n'
FILL_THE_DISK = "mkdir logs releases; fallocate -l 82M logs/debug.log; fallocate -l 9M releases/v41.tar"
EXAMPLES = {
    r"agent@127\.0\.0\.1:\d+": "agent@web-1.example.com",
    r"PGDATABASE=\w+": "PGDATABASE=shop",
    r"PGPORT=\d+": "PGPORT=5432",
    r" +\n": "\n",
}
VARYING = re.compile(r"\b[0-9a-f]{12}\b|\w{3} \d{4}-\d\d-\d\d")  # These are threads' ids, and dates.


class Conversation:
    def __init__(self, slack, page):
        self._slack = slack
        self._page = page
        self._start = len(slack.messages)
        self._cards = {}

    async def decide(self, question, emoji=YES, user="UALICE"):
        card = await self._slack.card(question)
        self._cards[card.ts] = (card.shown, user, emoji)
        await self._slack.react(card, emoji, user)

    def check(self):
        real = "".join(self._lines()).expandtabs()
        for pattern, example in EXAMPLES.items():
            real = re.sub(pattern, example, real)
        assert VARYING.sub("", blocks(self._page, "text")[0]) == VARYING.sub("", real), real

    def _lines(self):
        for number, message in enumerate(self._slack.messages[self._start :]):
            text, user, emoji = self._cards.get(message.ts, (message.shown, None, None))
            if number and message.thread == message.ts:
                yield "\n"
            yield _said(message.user, text.replace(f"<@{BOT}>", "@shellhand"))
            if user:
                yield _said(user, f"(reacts with {EMOJI[emoji]})")


def _said(user, text):
    return USERS[user]["name"].ljust(11) + textwrap.indent(text, " " * 11).lstrip() + "\n"


@pytest.fixture
def on_server(image, tmp_path, stack, serve, slack):
    """Serves a page's settings, with a real sshd for its server. That has a small disk, which is nearly full."""

    async def start(page):
        host = await stack.enter_async_context(TeamHost(image, tmp_path, disk_bytes=100 * 2**20))
        assert SERVER in settings_in(page)
        await serve(settings_in(page).replace(SERVER, host.toml()))
        await host.run(FILL_THE_DISK)
        return Conversation(slack, page)

    return start


async def deliver(port, trigger, body, headers):
    async with aiohttp.request("POST", f"http://127.0.0.1:{port}/hooks/{trigger}", data=body, headers=headers) as reply:
        assert reply.status == 202


async def test_getting_started(serve, slack, model):
    await serve()
    conversation = Conversation(slack, "start.md")
    model.script(run("mkdir -p demo && seq 3 > demo/numbers && cat demo/numbers", thought="Writing the file."))
    model.script(done("The file `demo/numbers` has three lines."))
    question = await slack.ask("make a folder demo, with a file of three numbers")
    await slack.outcome(question)
    model.script(run("rm -r demo", thought="Deleting the folder."), done("It is gone."))
    follow_up = await slack.say("now delete the folder", thread=question)
    await conversation.decide(question)
    await slack.outcome(follow_up)

    schedule = {"task": "Say how much disk is free.", "cron": "0 9 * * MON-FRI", "timezone": "Europe/Berlin"}
    model.script(call("schedule", schedule), done("I will post it here each weekday at 9:00."))
    question = await slack.ask("every weekday at 9 Berlin time, tell us how much disk is free")
    await conversation.decide(question)
    await slack.outcome(question)
    conversation.check()


async def test_a_pull_request(serve, slack, model, github):
    await serve(settings_in("guides/pull-request.md"))
    conversation = Conversation(slack, "guides/pull-request.md")
    model.script(run("python3 -B test_tax.py 2>&1 | tail -1; cat tax.py", thought="Running the test first."))
    fix = "sed -i s/0.91/0.19/ tax.py && python3 -B test_tax.py && git commit -qam 'Fix the tax rate'"
    model.script(run(fix, thought="Two digits are swapped."))
    model.script(run("git push -qu origin HEAD && gh pr create --fill"))
    model.script(done("The rate was 91%, not 19%. The fix is in https://github.com/acme/shop/pull/1"))
    question = await slack.ask("fix the failing test and open a PR")
    await conversation.decide(question, user="UBOB")
    await slack.outcome(question)
    conversation.check()
    assert len(github.pull_requests) == 1


async def test_a_failed_ci_run(serve, slack, model, github, variables, port):
    variables["CI_SECRET"] = SECRET
    await serve(settings_in("guides/failed-ci.md"))
    conversation = Conversation(slack, "guides/failed-ci.md")
    model.script(run("python3 -B test_tax.py 2>&1 | tail -1; cat tax.py", thought="Running the test here."))
    model.script(done("`test_tax.py` fails because `tax.py` has the rate 0.91. It should be 0.19."))
    event = {"action": "completed", "workflow_run": {"display_title": "Update the rates", "conclusion": "failure"}}
    body = json.dumps(event).encode()
    signature = "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
    await deliver(port, "ci", body, {"X-GitHub-Event": "workflow_run", "X-Hub-Signature-256": signature})
    await slack.outcome(await slack.beginning("ci"))
    conversation.check()


async def test_your_own_server(on_server, slack, model):
    conversation = await on_server("guides/own-server.md")
    model.script(run("df -h /home; du -sh ~/*/*", thought="Looking for what takes the room."))
    model.script(run("rm logs/debug.log", thought="One log file is most of it."))
    model.script(done("`logs/debug.log` had grown to 82 MB. I have removed it."))
    question = await slack.ask("why is the disk full? Free some space")
    await conversation.decide(question, user="UBOB")
    await slack.outcome(question)
    conversation.check()


async def test_a_daily_report(on_server, slack, model, make_due, tune):
    tune(scheduler_sleep_seconds=0.05)
    conversation = await on_server("guides/daily-report.md")
    model.script(run("df -h /home"), done("`/home` on web-1 is 92% full."))
    await make_due()
    await slack.outcome(await slack.beginning("disks"))
    conversation.check()


async def test_an_alert(on_server, slack, model, variables, port):
    variables["ALERTS_SECRET"] = SECRET
    conversation = await on_server("guides/alert.md")
    model.script(run("du -sh ~/*/*", thought="Looking for what takes the room."))
    model.script(done("`logs/debug.log` takes 82 MB of the 100. Turning debug logging off would mend it."))
    await deliver(port, "alerts", "/home is 91% full on web-1", {"Authorization": f"Bearer {SECRET}"})
    await slack.outcome(await slack.beginning("alerts"))
    conversation.check()


async def test_a_database(wire, serve, slack, model, postgres_server, variables, own_dns):
    page = "guides/database.md"
    url = URL(postgres_server.new_database())
    with psycopg.connect(str(url)) as database:
        database.execute("CREATE TABLE orders AS SELECT n AS id, n % 40 > 0 AS is_paid FROM generate_series(1, 500) n")
        database.execute(blocks(page, "sql")[0])
    environment, script = blocks(page, "sh")
    variables |= dict(line.split("=") for line in environment.split())
    variables |= {"PGPORT": str(url.port), "PGDATABASE": url.name}
    Path("setup.sh").write_text(script)
    async with wire("").core() as core:  # The script then finds psql, and has no need of a mirror.
        for package in PSQL_PACKAGES.iterdir():
            await core.sandboxes.get(slack.key).write_file(f"debs/{package.name}", package.read_bytes())
    bot = await serve('ask = "never"')
    assert await slack.outcome(await slack.say("!run dpkg --install debs/*.deb >/dev/null")) == YES
    await bot.aclose()

    await serve(settings_in(page).replace("5432", str(url.port)))
    conversation = Conversation(slack, page)
    model.script(run("psql -c 'select is_paid, count(*) from orders group by 1'"), done("12 of the 500 are unpaid."))
    question = await slack.ask("how many orders are unpaid?")
    await slack.outcome(question)
    model.script(run("psql -c 'delete from orders where not is_paid'"), done("I have left them as they are."))
    follow_up = await slack.say("delete those", thread=question)
    await conversation.decide(question, NO, "UBOB")
    await slack.outcome(follow_up)
    conversation.check()
