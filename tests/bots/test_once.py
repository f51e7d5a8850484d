"""Stop and "once" hold, with workers and through an outage too."""

import asyncio
import resource
import time

import pytest
from aiohttp import web

from tests.fakes.model import Held, call, done, run
from tests.fakes.server import LoopbackServer
from tests.support import Sleep, until

YES, NO, STOPPED = "white_check_mark", "x", "black_square_for_stop"
pytestmark = pytest.mark.usefixtures("image")


class SlowSearch(LoopbackServer):
    hits = 0

    def routes(self):
        return [web.get("/search", self._search)]

    async def _search(self, _request):
        self.hits += 1
        await asyncio.Event().wait()


async def test_an_action_that_cannot_be_joined_is_not_performed_again(serve, slack, model, variables, stack):
    search = await stack.enter_async_context(SlowSearch())
    variables["SHELLHAND_SEARCH_URL"] = search.origin
    bot = await serve()
    model.script(call("search", {"query": "once"}), done("over"))
    question = await slack.ask("look it up")
    await until(lambda: search.hits)
    await bot.aclose()
    await serve()
    await slack.outcome(question)
    assert (search.hits, "outcome is unknown" in model.requests[-1].results[0]) == (1, True)


@pytest.mark.real_sandbox
async def test_a_command_whose_sandbox_was_removed_does_not_run_in_the_new_one(serve, shellhand, slack, model):
    bot = await serve()
    model.script(run(f"touch ran; {(sleep := Sleep())}", timeout=20), run("ls"), done("over"))
    question = await slack.ask("go")
    await sleep.started()
    await bot.aclose()
    await shellhand("sandboxes", "remove", "--all", "--yes")
    await serve()
    await slack.outcome(question)
    lost, listed = model.requests[-1].results
    assert ("outcome is unknown" in lost, listed) == (True, "(no output)\n[exit 0]")


@pytest.mark.slow
async def test_a_stop_that_could_not_be_stored_is_carried_out_when_it_can(launch, chat, model):
    bot = await (await launch("serve")).ready()
    model.script(run(sleep := Sleep()))
    await chat.reply(question := await chat.ask("wait"), "sleep")
    await sleep.started()
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    stop = chat.write("!stop")
    if chat.platform == "slack":
        await chat.send(stop.event())
        await until(lambda: "event not stored" in bot.stderr)
    else:
        await chat.announce(stop)
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert (await chat.outcome(question), sleep.count) == (STOPPED, 0)


@pytest.mark.slow
class TestWorkers:
    @pytest.fixture(autouse=True)
    async def programs(self, postgres, launch, slack, model):
        self.serve, self.worker = [await program.ready() for program in [await launch("serve"), await launch("worker")]]

    async def test_work_goes_on_soon_after_a_long_outage(self, postgres, slack, model):
        model.script(run(sleep := Sleep()), done("Back."))
        question = await slack.ask("wait")
        await sleep.started()
        await asyncio.to_thread(postgres.crash)
        await asyncio.sleep(40)  # A pause that doubles from one second would then last until past the 60th.
        await asyncio.to_thread(postgres.start)
        back = time.monotonic()
        await slack.say("!stop", thread=question)
        await slack.reply(await slack.ask("there?"), "Back.")
        assert (await slack.outcome(question), sleep.count) == (STOPPED, 0)
        assert time.monotonic() - back < 15

    @pytest.mark.parametrize("outage", ["database", "upgrade"])
    async def test_a_missed_stop_comes_before_the_next_step(self, postgres, launch, slack, model, outage):
        # The worker asks again after each gap: when its listener is lost, when that is back, and when its job is.
        model.script(held := Held(run("touch ran")), *[run("touch ran")] * 5)
        question = await slack.ask("go")
        await held.asked.wait()
        slack.delays["conversations.replies"] = 3
        if outage == "database":
            await asyncio.to_thread(postgres.crash)
        else:
            await asyncio.gather(self.serve.kill(), self.worker.kill())
        slack.write("!stop", thread=question)
        held.release.set()
        if outage == "database":
            await asyncio.to_thread(postgres.start)
        else:
            await (await launch("worker")).ready()
            await until(lambda: len(model.requests) == 2)
            await launch("serve")
        assert await slack.outcome(question) == STOPPED
        await slack.reply(await slack.say("!run ls | wc -l"), "\n0\n")

    async def test_a_stop_outside_a_thread_outlasts_an_outage(self, postgres, slack, model):
        model.script(run(sleep := Sleep()))
        question = await slack.ask("wait")
        await sleep.started()
        await asyncio.to_thread(postgres.crash)
        await slack.send(slack.write("!stop").event())
        await until(lambda: "event not stored" in self.serve.stderr)
        await asyncio.to_thread(postgres.start)
        assert (await slack.outcome(question), sleep.count) == (STOPPED, 0)

    async def test_with_no_worker_a_stop_is_carried_out_and_a_question_is_told(self, launch, shellhand, slack, model):
        model.script(run(sleep := Sleep()), done("hello"), done("At last."))
        running = await slack.ask("wait")
        await sleep.started()
        await self.worker.kill()
        await slack.reply(await slack.say("!stop"), "Stopped 1 task")
        assert (await slack.outcome(running), sleep.count) == (STOPPED, 0)
        await slack.reply(question := await slack.ask("there?"), "No worker is running")
        assert "✗ Workers: no worker is running" in (await shellhand("doctor")).stdout

        await launch("worker")
        assert await slack.outcome(question) == YES
        assert len(slack.replies(question)) == 2
        assert sum("Stopped" in reply.shown for reply in slack.replies(running)) == 1
