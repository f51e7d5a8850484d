"""The schedule and the webhooks of the chaos test."""

import asyncio
import json
import re
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

import aiohttp

from tests.fakes.model import done, run
from tests.program import SHELLHAND
from tests.support import free_port

CHANNEL = "C9"
EVERY_SECONDS = 4
TRIGGERS = 100  # Each takes so few deliveries that none is folded.
SECRET = "chaos-s3cret-0123"


def next_standing_reply(request):
    """Returns None for a person's task."""
    said = "\n".join(request.said)
    if hook := re.search(r"hook-\d+", said):
        return done(f"answer {hook[0]}") if request.results else run(f"echo {hook[0]} >> ~/ledger")
    if "scheduled run" in said:
        return done("ticked") if request.results else run("sleep 0.2")
    return None


class StandingWork:
    def __init__(self, slack, variables, folder):
        self._slack, self._variables, self._folder = slack, variables, folder
        self.hooks = []
        self.runs = []
        variables |= {"PORT": str(free_port()), "CHAOS_SECRET": SECRET}
        where = f'channel = "slack:{CHANNEL}"\ntask = "Look."\n'
        self._triggers = "".join(f'[triggers.t{n}]\n{where}secret_env = "CHAOS_SECRET"\n' for n in range(TRIGGERS))
        schedule = f'[schedules.tick]\n{where}cron = "*/{EVERY_SECONDS} * * * * *"\n'
        (folder / "shellhand.toml").write_text(self._triggers + schedule)

    async def keep_delivering(self, is_over):
        while not is_over():
            self.hooks.append(name := f"hook-{len(self.hooks)}")
            for _ in range(2):
                await self._deliver(name, trigger=f"t{len(self.hooks) % TRIGGERS}")
            await asyncio.sleep(2)
        (self._folder / "shellhand.toml").write_text(self._triggers)

    async def _deliver(self, name, trigger):
        """Sends it until it is acknowledged, as Alertmanager does."""
        url = f"http://127.0.0.1:{self._variables['PORT']}/hooks/{trigger}"
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": name}
        while True:
            with suppress(aiohttp.ClientError):
                async with aiohttp.request("POST", url, json={"title": name}, headers=headers) as response:
                    if response.ok:
                        return
            await asyncio.sleep(0.1)

    async def wait_for_the_end(self, patience_seconds):
        """By the time the schedule is gone from the list, it has begun its last run."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_seconds):
                while (await self._reply_to("!schedules")).startswith("1. "):  # noqa: ASYNC110
                    await asyncio.sleep(0.5)
                self.runs = await self._logged_runs()
                while len(self._finished()) < len(self.runs) + len(self.hooks):  # noqa: ASYNC110
                    await asyncio.sleep(0.5)

    def faults(self, ledger):
        threads = [(each.shown, [reply.shown for reply in self._slack.replies(each)][1:]) for each in self._finished()]
        for name in self.hooks:
            posts = [replies for first, replies in threads if first.endswith(f": {name}")]
            if [replies[-1] for replies in posts] != [f"Answer\nanswer {name}"] or ledger[name] != 1:
                yield f"{name} ran {ledger[name]} times, with the posts {posts}"
        ticks = [(first, replies) for first, replies in threads if "Schedule" in first]
        if len(ticks) != len(self.runs) or any(replies.count("Answer\nticked") != 1 for _, replies in ticks):
            yield f"{len(self.runs)} runs have these posts: {ticks}"
            return
        for (before, (_, replies)), (slot, (first, _)) in pairwise(zip(self.runs, ticks, strict=True)):
            is_explained = "This run is late" in first or any("is skipped" in reply for reply in replies)
            if slot == before or (slot > before + 1 and not is_explained):
                yield f"a run was doubled or lost between the slots {before} and {slot}: {first}"

    def _finished(self):
        return [each for each in self._slack.beginnings if "white_check_mark" in each.emoji]

    async def _reply_to(self, command):
        return (await self._slack.reply(await self._slack.ask(command, channel=CHANNEL), "Trig")).shown

    async def _logged_runs(self):
        """Returns the number of the period in which each began."""
        log = await asyncio.create_subprocess_exec(
            SHELLHAND, "log", "--json", env=self._variables, cwd=self._folder, stdout=asyncio.subprocess.PIPE
        )
        entries = map(json.loads, (await log.communicate())[0].splitlines())
        starts = [entry["at"] for entry in entries if (entry["kind"], entry["origin"]) == ("standing", "schedule tick")]
        return [int(datetime.fromisoformat(at).timestamp()) // EVERY_SECONDS for at in starts]
