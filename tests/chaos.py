"""Keeps a real bot busy, kills its processes at random moments, and says what went wrong."""

import asyncio
import itertools
import math
import os
import random
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress

from tests import chaos_standing
from tests.chaos_standing import StandingWork, next_standing_reply
from tests.fakes.chat import BOT
from tests.fakes.model import done, keys, run
from tests.program import SHELLHAND
from tests.support import until

YES = "white_check_mark"
TASKS_AT_ONCE = 3
PATIENCE_SECONDS = 60  # It counts from the last kill, since a bot may be killed faster than it can work.
STEPS = ("run", "keys", "risky", "run")


def next_reply(request):
    """Decides from the request alone, since a restarted bot may ask the same thing again."""
    if reply := next_standing_reply(request):
        return reply
    if any("Your card stays open" in said for said in request.said):  # The vote after a remark was late.
        return done("")
    name, step = re.search(r"task-\d+", request.said[0])[0], len(request.results)
    if "with a job" in request.said[0]:
        return next_reply_about_a_job(request, name)
    if step >= len(STEPS):
        return done(f"answer {name} heard={'remark' in request.text}")
    mark = f"echo {name}-{step} >> ~/ledger"
    if "doomed" in request.said[0] and step == 1:
        return run(f"{mark}; sleep 600", timeout=900)
    if STEPS[step] == "keys":
        return keys(rf"{mark}\n", 5)
    removal = "rm -rf ~/scratch; " if STEPS[step] == "risky" else ""
    return run(f"{removal}{mark}; sleep 0.2; echo over")


def next_reply_about_a_job(request, name):
    if not request.results:
        wait = f"until [ -e ~/{name}.go ]; do sleep 0.1; done"
        return run(f"echo {name}-0 >> ~/ledger; {wait}; echo {name}-1 >> ~/ledger", background=True)
    return done("went on" if "has ended" in request.said[-1] else "started")


class Chaos:
    def __init__(self, slack, model, variables, folder, seed, fork_server=None):
        """Without a fork server, it executes the installed command."""
        self.slack, self.model = slack, model
        self.random = random.Random(seed)
        self.variables, self.folder = variables, folder
        self._fork_server = fork_server
        self.roles = ["serve", "worker", "worker"] if "DATABASE_URL" in variables else ["serve"]
        self.processes = {}
        self.tasks = []
        self.jobs = []
        self.standing = StandingWork(slack, variables, folder)
        self.over_at = math.inf
        self._numbers = itertools.count()
        slack.burst = 10**6
        model.script(*[next_reply] * 10**6)

    async def run(self, kills):
        """Returns the faults that it found."""
        try:
            await asyncio.gather(*map(self._start, range(len(self.roles))))
            async with asyncio.TaskGroup() as people:
                for number in range(TASKS_AT_ONCE):
                    people.create_task(self._keep_asking(f"C{number}"))
                people.create_task(self.standing.keep_delivering(lambda: time.monotonic() > self.over_at))
                for _ in range(kills):
                    await asyncio.sleep(self.random.uniform(0, 1.5))
                    await self._end(victim := self.random.randrange(len(self.roles)))
                    await self._start(victim)
                self.over_at = time.monotonic()
            return await self._faults()
        finally:
            await asyncio.gather(*map(self._end, list(self.processes)))

    async def _start(self, place):
        log = self.folder / f"{next(self._numbers)}-{self.roles[place]}.log"
        with log.open("w") as file:
            self.processes[place] = await self._spawn(self.roles[place], file.fileno())
        await until(lambda: "ready" in log.read_text())

    async def _spawn(self, role, log):
        if self._fork_server:
            with open(os.devnull) as nothing:  # noqa: ASYNC230
                return await self._fork_server.start([role], self.variables, [nothing.fileno(), log, log])
        return await asyncio.create_subprocess_exec(
            SHELLHAND, role, env=self.variables, cwd=self.folder, stdin=subprocess.DEVNULL, stderr=log
        )

    async def _end(self, place):
        process = self.processes.pop(place)
        process.kill()
        await process.wait()

    async def _deliver(self, event):
        """Sends the event until it is acknowledged, as Slack does."""
        while True:
            await asyncio.sleep(0.01)  # Sending to a dead socket fails without letting anything else run.
            with suppress(ConnectionError, TimeoutError):
                envelope = await self.slack.send(event)
                return await asyncio.wait_for(until(lambda envelope=envelope: envelope in self.slack.acked), 1)

    async def _say(self, text, **where):
        """In a thread, what is sent while the bot is down is not sent again."""
        message = self.slack.write(text, **where)
        if self.slack.sockets or "thread" not in where:
            await self._deliver(message.event())
        return message

    async def _keep_asking(self, channel):
        while time.monotonic() < self.over_at:
            name = f"task-{next(self._numbers)}"
            if self.random.random() < 0.25:
                await self._see_a_job_through(name, channel)
                continue
            is_doomed = self.random.random() < 0.2
            text = f"{name} doomed" if is_doomed else name
            question = await self._say(f"{self.slack.mention} {text}", channel=channel)
            self.tasks.append((name, question, is_doomed))
            if is_doomed:
                await self._wait_for(question, lambda reply: "sleep 600" in reply.shown)
                await self._say("!stop", thread=question)
            else:
                card = await self._wait_for(question, lambda reply: BOT in reply.reactions["x"])
                await self._say("remark", thread=question)
                card.reactions[YES].append("UALICE")
                await self._deliver(self.slack.reaction_event("reaction_added", card, YES, "UALICE"))
                await self._wait_for(question, lambda reply: "heard=True" in reply.shown)
            await self._wait_for(question, lambda _, asked=question: asked.emoji and "eyes" not in asked.emoji)

    async def _see_a_job_through(self, name, channel):
        question = await self._say(f"{self.slack.mention} {name} with a job", channel=channel)
        self.jobs.append((name, question))
        await self._wait_for(question, lambda reply: reply.shown == "Answer\nstarted")
        await self._say(f"!run touch ~/{name}.go", channel=channel)
        await self._wait_for(question, lambda reply: reply.shown == "Answer\nwent on")

    async def _wait_for(self, question, matches):
        while not (found := next(filter(matches, self.slack.replies(question)), None)):
            if time.monotonic() > self.over_at + PATIENCE_SECONDS:
                posts = [reply.shown for reply in self.slack.replies(question)]
                raise AssertionError(f"{question.shown} is stuck at {posts}. See {self.folder}")
            await asyncio.sleep(0.05)  # The fake looks through all its messages, which takes the bot's CPU.
        return found

    async def _faults(self):
        ledger, faults = Counter(), []
        await self.standing.wait_for_the_end(PATIENCE_SECONDS)
        for channel in [*(f"C{number}" for number in range(TASKS_AT_ONCE)), chaos_standing.CHANNEL]:
            check = await self._say("!run cat ~/ledger > ~/copy; ! pgrep -x sleep", channel=channel)
            if await self.slack.outcome(check) != YES:
                faults.append(f"{channel}: a stopped command is still running")
            ledger.update(next(self.folder.glob(f"home/sandboxes/slack-{channel}/*/root/copy")).read_text().split())
        faults += [
            f"{mark} was written {times} times" for mark, times in ledger.items() if times > 1 or "-" not in mark
        ]
        for name, question, is_doomed in self.tasks:
            faults += [f"{name}: {fault}" for fault in self._faults_in(name, question, is_doomed, ledger)]
        for name, question in self.jobs:
            posts = [reply.shown for reply in self.slack.replies(question)]
            told = [sum(words in post for post in posts) for words in ("✓ ended with exit 0", "went on")]
            if told != [1, 1] or not ledger[f"{name}-1"]:
                faults.append(f"{name}: its job did not end and get told once: {posts}")
        faults += self.standing.faults(ledger)
        logs = self.folder.glob("*.log")
        return faults + [f"{log.name} has a traceback" for log in logs if "Traceback" in log.read_text()]

    def _faults_in(self, name, question, is_doomed, ledger):
        posts = [reply.shown for reply in self.slack.replies(question)]
        if question.emoji != {"black_square_for_stop" if is_doomed else YES}:
            yield f"ended as {question.emoji}: {posts}"
        # A remark that is picked up late is a follow-up, with an answer of its own.
        early = sum("heard=False" in post for post in posts)
        expected = 3 if is_doomed else len(STEPS) + 2  # The card and the last word are posts too.
        if early > 1 or len(posts) - early != expected:
            yield f"has the wrong posts: {posts}"
        last_request = next(
            request for request in reversed(self.model.requests) if request.said[0].split()[1:2] == [name]
        )
        if last_request.said.count("alice: remark") != (not is_doomed):
            yield f"did not hear its remark once: {last_request.said}"
        for step in range(1 if is_doomed else len(STEPS)):
            if not ledger[f"{name}-{step}"]:
                yield f"step {step} never ran: {posts}"
