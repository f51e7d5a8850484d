"""A crash, a deploy or an outage loses nothing."""

import asyncio
import os
import resource
import shutil
import signal

import aiohttp
import pytest

from tests.chaos import Chaos
from tests.engines.postgres import PASSWORD
from tests.fakes.model import Held, done, run
from tests.fakes.slack import payload
from tests.support import Sleep, free_port, until

YES, NO, STOPPED = "white_check_mark", "x", "black_square_for_stop"
pytestmark = pytest.mark.usefixtures("image")


async def get(variables, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{variables['PORT']}{path}") as response:
        return response.status, await response.text()


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_kills_at_random_moments(slack, model, variables, tmp_path, either_database, fork_server):
    chaos = Chaos(slack, model, os.environ | variables, tmp_path, seed=1, fork_server=fork_server)
    assert await chaos.run(kills=5) == []
    assert (len(chaos.tasks) >= 3, bool(chaos.standing.runs), bool(chaos.standing.hooks)) == (True, True, True)


@pytest.mark.real_sandbox
async def test_what_was_said_in_its_threads_while_it_was_down_is_picked_up_once(serve, chat, model, either_database):
    """The sandbox is real, because the missed stop can come just as the task opens its SSH connection again."""
    bot = await serve(f'users = ["{chat.id_of("UALICE")}"]')
    sleep = Sleep()
    await chat.outcome(over := await chat.say("!run true"))
    await chat.say("not yet for the bot", thread=over)
    model.script(done("first"), run(sleep))
    await chat.outcome(await chat.ask("one", thread=over))
    await chat.reply(await chat.say("refused", thread=over, user="UBOB"), "not allowed")
    running = await chat.ask("two")
    await chat.reply(running, "sleep")
    await sleep.started()
    await bot.aclose()

    follow_up = chat.write("and then?", thread=over)
    chat.write("!stop", thread=running)
    model.script(done("second"))
    for _ in range(2):
        bot = await serve()
        assert (await chat.outcome(follow_up), await chat.outcome(running), sleep.count) == (YES, STOPPED, 0)
        await chat.reply(await chat.say("!status"), "Tasks running: none")
        await bot.aclose()
    assert (len(model.requests), model.requests[-1].said[-2:]) == (3, ["alice: one", "alice: and then?"])


async def test_a_message_that_slack_sent_into_a_dead_socket_is_picked_up(serve, slack, model):
    await serve()
    model.script(done("first"), done("second"))
    await slack.outcome(question := await slack.ask("one"))
    missed = slack.write("two", thread=question)
    await slack.drop_sockets()
    assert await slack.outcome(missed) == YES


async def test_an_edit_an_old_message_and_a_stop_from_before_the_task_do_nothing(serve, slack, model, fake_sandbox):
    await serve()
    slack.clock_offset = -8 * 86_400
    model.script(done("first"), run(sleep := fake_sandbox.sleep()))
    await slack.outcome(question := await slack.ask("one"))
    slack.write("!run touch too-old", thread=question)
    slack.clock_offset = 0
    (await slack.say("<@UBOB> drop the tables", thread=question)).fields["text"] = "cc <@UBOB> drop the tables"
    slack.write("!stop", thread=question)
    await slack.say("two", thread=question)
    await sleep.started()
    await slack.drop_sockets()
    await slack.reply(question, "came late")
    await slack.reply(await slack.say("!run ls"), "$ ls\n✓ exit 0")
    assert (sleep.count, len(model.requests)) == (1, 2)


@pytest.mark.real_sandbox
async def test_a_sandbox_that_reboots_in_a_command_is_said_so_and_the_command_is_not_run_again(
    serve, slack, model, tmp_path
):
    await serve()
    model.script(run(f"echo line >> n; {(sleep := Sleep())}"), run("cat n"), done("over"))
    question = await slack.ask("wait")
    await sleep.started()
    shutil.rmtree(next(tmp_path.glob("home/sandboxes/*/egress")))
    assert await slack.outcome(question) == YES
    cut_short, after = model.requests[-1].results
    for told in (cut_short, slack.replies(question)[0].shown):
        assert ("outcome is unknown" in told, "the sandbox was restarted" in told) == (True, True)
    assert after.count("line") == 1


async def test_a_model_that_stalls_ends_in_one_clear_message(serve, slack, model, tune):
    tune(model_timeout_seconds=0.1, model_first_retry_seconds=0.001)
    await serve()
    model.script(*(Held() for _ in range(10)))
    question = await slack.ask("anyone there?")
    assert await slack.outcome(question) == NO
    [reply] = slack.replies(question)
    assert "did not answer in time" in reply.shown


async def test_a_chat_outage_holds_up_only_the_posts(serve, chat, model, variables):
    variables["PORT"] = str(free_port())
    await serve()
    chat.faults["post"] += (chat.fault("429") for _ in range(100))
    model.script(run("echo one"), done("over"))
    question = await chat.ask("go")

    async def is_answered():
        return "shellhand_tasks_running 0.0" in (await get(variables, "/metrics"))[1] and len(model.requests) == 2

    await until(is_answered, every=0.05)
    assert "shellhand_outbox_backlog 0.0" not in (await get(variables, "/metrics"))[1]
    chat.faults["post"].clear()
    assert (await chat.outcome(question), len(chat.replies(question))) == (YES, 2)


@pytest.mark.slow
async def test_a_full_disk_pauses_the_task_and_costs_no_model_call(launch, slack, model, variables):
    variables["PORT"] = str(free_port())
    bot = await (await launch("serve")).ready()
    model.script(held := Held(done("over")))
    question = await slack.ask("go")
    await held.asked.wait()
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    held.release.set()
    await until(lambda: "waiting for the database" in bot.stderr)
    assert await get(variables, "/healthz") == (503, '{"slack": "ok", "database": "failing"}')
    await slack.send(slack.write("!cost", thread=question).event())
    await until(lambda: "event not stored" in bot.stderr)
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await slack.reply(question, "This channel in all")
    assert (await slack.outcome(question), len(model.requests)) == (YES, 1)
    assert (await get(variables, "/healthz"))[0] == 200
    [line] = [line for line in bot.stderr.splitlines() if "waiting for the database" in line]
    assert ("channel=slack:C1" in line, "thread=" in line) == (True, True)


async def test_metrics_count_the_work_and_the_console_works_beside_it(launch, shellhand, slack, model, variables):
    variables["PORT"] = str(free_port())
    await (await launch("serve")).ready()
    model.script(run("rm -rf old"), run(sleep := Sleep()))
    await slack.react(await slack.card(question := await slack.ask("go")), YES)
    await sleep.started()
    assert "shellhand_tasks_running 1.0" in (await get(variables, "/metrics"))[1]
    assert (await shellhand("ask", "!run true")).status == 0
    assert "rm -rf old" in (await shellhand("log")).stdout
    await slack.say("!stop", thread=question)
    await slack.outcome(question)
    assert set((await get(variables, "/metrics"))[1].splitlines()) >= {
        'shellhand_tasks_total{outcome="stopped"} 1.0',
        'shellhand_approvals_total{outcome="approved"} 1.0',
        'shellhand_tokens_total{kind="input"} 200.0',
        'shellhand_step_seconds_count{tool="run"} 2.0',
        "shellhand_stop_seconds_count 1.0",
    }


@pytest.mark.slow
class TestWorkers:
    @pytest.fixture
    async def working(self, postgres, launch, slack, model, variables):
        """Starts `serve` and two workers, and waits until `self.driver` is in the middle of a task's command."""
        variables["PORT"] = str(free_port())
        self.serve, *workers = [await launch(role) for role in ("serve", "worker", "worker")]
        for program in (self.serve, *workers):
            await program.ready()
        self.sleep = Sleep()
        model.script(run(f"echo line >> n; {self.sleep} & wait; cat n"), done("over"))
        self.question = await slack.ask("wait")
        await self.sleep.started()
        await until(lambda: any("task started" in worker.stderr for worker in workers))
        self.other, self.driver = sorted(workers, key=lambda worker: "task started" in worker.stderr)

    async def finish(self, slack, model):
        await self.sleep.end()
        assert await slack.outcome(self.question) == YES
        assert (len(model.requests), model.requests[-1].results) == (2, ["line\n[exit 0]"])
        assert len(slack.replies(self.question)) == 2

    @pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
    async def test_another_worker_joins_the_command(self, working, slack, model, ending):
        self.driver.process.send_signal(ending)
        await self.driver.ended()
        await self.finish(slack, model)
        assert "answered" in self.other.stderr
        assert ("a worker is dead" in self.other.stderr) == (ending == signal.SIGKILL)

    async def test_a_frozen_worker_that_wakes_up_writes_nothing_and_works_again(self, working, slack, model):
        self.driver.process.send_signal(signal.SIGSTOP)
        await self.finish(slack, model)
        self.driver.process.send_signal(signal.SIGCONT)
        await self.other.kill()
        await slack.reply(await slack.say("!run echo $((6 * 7))"), "42")
        assert (len(model.requests), len(slack.replies(self.question))) == (2, 2)

    async def test_stop_reaches_the_worker(self, working, slack):
        await slack.say("!stop")
        assert (await slack.outcome(self.question), self.sleep.count) == (STOPPED, 0)
        assert "local sandbox is on one machine" in self.serve.stderr

    async def test_a_database_restart(self, working, postgres, slack, model, variables):
        await asyncio.to_thread(postgres.crash)
        assert (await get(variables, "/healthz"))[0] == 503
        unacknowledged = slack.write("!status", thread=self.question)
        await slack.send(unacknowledged.event())
        await until(lambda: "event not stored" in self.serve.stderr)
        await asyncio.to_thread(postgres.start)
        slack.messages.remove(await slack.reply(self.question, "Tasks running: 1"))
        await self.finish(slack, model)
        assert not any(PASSWORD in program.stderr for program in (self.serve, self.driver, self.other))

    async def test_two_servers_overlap_and_post_once(self, working, launch, slack, model, variables):
        variables["PORT"] = str(free_port())
        await (await launch("serve")).ready()
        status = await slack.say("!status")
        await slack.sockets[0].send_json(
            {"type": "events_api", "envelope_id": "again", "payload": payload(status.event())}
        )
        await until(lambda: "again" in slack.acked)
        await slack.reply(status, "Tasks running: 1")
        self.serve.process.terminate()
        await self.serve.ended()
        await self.finish(slack, model)
        assert len(slack.replies(status)) == 1
        assert await get(variables, "/healthz") == (200, '{"slack": "ok", "database": "ok", "workers": 2}')


async def test_a_worker_needs_postgres(shellhand, model):
    program = await shellhand("worker")
    assert (program.status, "PostgreSQL DATABASE_URL" in program.stderr) == (2, True)
