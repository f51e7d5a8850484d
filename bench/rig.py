"""A real `shellhand serve` with local sandboxes, between a fake Slack and a model that the benchmark plays."""

import asyncio
import itertools
import os
import re
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncssh
from aiohttp import web

from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.providers.base import ProviderContext
from sandboxes.providers.local.provider import LocalProvider
from tests.fakes.model import FakeModel, Says, done, run
from tests.fakes.slack import CHANNEL, FakeSlack, Message
from tests.support import ROOT, Sleep, shared_variables, until

SHELLHAND = Path(sys.executable).with_name("shellhand")
QUIET_SECONDS = 0.3  # Between two timings, so that neither pays for what the other leaves to do, such as a post.


class PlayedModel(FakeModel):
    """Holds each request until the benchmark replies. It neither parses nor keeps them, to stay out of the timings."""

    def __init__(self) -> None:
        super().__init__()
        self.asked: dict[str, asyncio.Queue[tuple[float, bytes, asyncio.Future[Says]]]] = defaultdict(asyncio.Queue)

    async def _answer(self, request: web.Request) -> web.Response:
        body, reply = await request.read(), asyncio.get_running_loop().create_future()
        self.asked[re.search(rb"alice: (task-\d+)", body)[1].decode()].put_nowait((time.perf_counter(), body, reply))
        return web.json_response(self._response(await reply, counted=100))


class Task:
    """A thread whose agent waits for the model."""

    def __init__(self, bot: "Bot", name: str, question: Message) -> None:
        self._bot, self._name, self.question, self.steps = bot, name, question, 0

    async def await_request(self) -> float:
        arrived, self.request, self._reply = await asyncio.wait_for(self._bot.model.asked[self._name].get(), 300)
        return arrived

    def reply(self, says: Says) -> None:
        self._reply.set_result(says)

    async def step(self, command: str) -> float:
        """Milliseconds from the model's reply to its next request, which has the result."""
        self.steps += 1
        start = time.perf_counter()
        self.reply(run(f"{command} # {self.steps}"))  # Or the loop guard would end the task.
        arrived = await self.await_request()
        assert self.request.rpartition(b'"function_call_output"')[2].count(b"[exit 0"), "the step failed"
        return (arrived - start) * 1000

    async def steps_in_a_row(self, count: int) -> None:
        for _ in range(count):
            await self.step("echo hi")

    async def finish(self) -> None:
        self.reply(done("finished"))
        await until(lambda: "white_check_mark" in self.question.emoji, 300)


class Bot:
    def __init__(
        self, slack: FakeSlack, model: PlayedModel, folder: Path, more: Mapping[str, str], program: Path
    ) -> None:
        self.program = program
        self.slack, self.model, self.folder = slack, model, folder
        self.variables = shared_variables() | slack.variables | {"PATH": os.environ["PATH"], **more}
        self.variables |= {
            "SHELLHAND_HOME": str(folder),
            "OPENAI_BASE_URL": model.url,
            "SHELLHAND_MODEL_API": "responses",
        }
        self._numbers = itertools.count()

    @asynccontextmanager
    async def process(self, role: str = "serve") -> AsyncIterator[asyncio.subprocess.Process]:
        with tempfile.NamedTemporaryFile(dir=self.folder) as log:
            process = await asyncio.create_subprocess_exec(
                self.program, role, env=self.variables, cwd=self.folder, stdin=subprocess.DEVNULL, stderr=log
            )
            try:
                await until(lambda: "ready" in Path(log.name).read_text())
                yield process
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()

    async def task(self, channel: str = CHANNEL) -> Task:
        name = f"task-{next(self._numbers)}"
        task = Task(self, name, await self.slack.ask(name, channel=channel))
        await task.await_request()
        return task

    async def until_posted(self, tasks: Sequence[Task]) -> None:
        while True:  # `until` would look so often that it slowed the bot.
            posts = Counter(message.thread for message in self.slack.messages if not tells_of_a_wait(message))
            if all(posts[task.question.ts] > task.steps for task in tasks):
                return
            await asyncio.sleep(0.05)

    async def sleeper(self) -> tuple[Task, Sleep]:
        """A task in the middle of a command."""
        task = await self.task()
        task.reply(run(sleep := Sleep(), timeout=600))
        await sleep.started()
        return task, sleep

    @asynccontextmanager
    async def bare_ssh(self) -> AsyncIterator[asyncssh.SSHClientConnection]:
        """Into the same sandbox as its tasks."""
        provider = LocalProvider(
            ProviderContext(f"slack:{CHANNEL}", Channels.parse(""), Settings.parse(self.variables), print)
        )
        try:
            async with await provider.connect() as connection:
                yield connection
        finally:
            await provider.close()


@asynccontextmanager
async def rig(program: Path = SHELLHAND, **variables: str) -> AsyncIterator[Bot]:
    """Its processes are for the caller to start. Slack's rate limit is off."""
    async with FakeSlack() as slack, PlayedModel() as model:
        slack.burst = 10**6
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            bot = Bot(slack, model, Path(folder), variables, program)
            # One person asks for all of a benchmark's tasks.
            (bot.folder / "shellhand.toml").write_text(
                "[defaults]\nmax_steps = 10000\nmessages_per_minute = 10000\nmax_tokens = 1000000000"
            )
            try:
                yield bot
            finally:
                remove = (SHELLHAND, "sandboxes", "remove", "--all", "--yes")
                await asyncio.to_thread(subprocess.run, remove, env=bot.variables, cwd=folder, capture_output=True)


def tells_of_a_wait(message: Message) -> bool:
    """A benchmark holds the model's replies while it starts a crowd, and the bot says so in those threads."""
    return message.fields.get("text", "").startswith("Waiting for the model")


def install(commit: str) -> Path:
    """Returns the `shellhand` of that commit, with the dependencies and the sandbox image that it had."""
    full_id = subprocess.check_output(["git", "rev-parse", "--verify", f"{commit}^{{commit}}"], cwd=ROOT, text=True)
    subprocess.run([ROOT / "scripts/prepare-releases", full_id.strip()], check=True)
    return ROOT / ".venv/releases" / full_id.strip() / "venv/bin/shellhand"


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 10**6


async def milliseconds_to_die(sleep: Sleep, stop: Awaitable[object]) -> float:
    await asyncio.sleep(0.5)  # So that the step's own posts are out of the way.
    handles = [os.pidfd_open(pid) for pid in sleep.pids]
    assert handles

    def wait() -> float:
        for handle in handles:
            assert select.select([handle], [], [], 10)[0], "a process survived"
            os.close(handle)
        return time.perf_counter()

    dead = asyncio.get_running_loop().run_in_executor(None, wait)
    start = time.perf_counter()
    await stop
    return (await dead - start) * 1000


def print_table(title: str, samples: Mapping[str, Sequence[float]]) -> None:
    """Milliseconds, each row against the first."""
    baseline = statistics.median(next(iter(samples.values())))
    print(f"\n{title:44} {'median ms':>10} {'worst ms':>10} {'× first':>8}")
    for name, times in samples.items():
        median = statistics.median(times)
        print(f"  {name:42} {median:10.1f} {max(times):10.1f} {median / baseline:8.2f}", flush=True)
