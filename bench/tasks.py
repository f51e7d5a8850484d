"""Runs a file of shell tasks, each in a fresh local sandbox, and reports tasks solved, steps and tokens.

Usage: .venv/bin/python -m bench.tasks TASKS.json [--first N] [--gguf FILE] [--reference | --mini-swe-agent PYTHON]

The file is a list in the format of AgentBench's operating-system set. The model is the one that the settings name.
"""

import argparse
import asyncio
import json
import re
import secrets
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.console import Console

from bots.app.logs import configure_console_logs
from bots.app.wiring import Core, Wiring
from bots.console.chat import ConsoleChat
from bots.console.conversation import open_conversation
from core.desk import Desk
from core.events import Answered, Ending, Reply
from core.models.local.model import serve_local_model
from core.ports.model import ENVIRONMENT_MODEL, AssistantTurn, Model, Request
from core.ports.sandbox import ActionId, CommandResult, Sandbox, TaskId
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.settings.model_access import environment_model
from core.values import Call

MOST_STEPS = 8  # As AgentBench allows.
ASK_FOR_A_NUMBER = "\n\nFind the answer on this computer, and give it as one integer."
_READS_LIVE_STATE = re.compile(r"\b(?:ps|pgrep|top|free|uptime|df|who|date|lsof|ss|netstat)\b|/proc")
_NEEDS_THE_NETWORK = re.compile(r"\b(?:curl|wget|ping|apt|apt-get|pip3?|git clone)\b")


@dataclass(frozen=True)
class Task:
    question: str
    init: str
    reference: str
    prelude: str = ""  # Puts a shell where `init` left off: its variables and its folder.

    @property
    def kind(self) -> str:
        if _NEEDS_THE_NETWORK.search(self.init + self.reference):
            return "needs the network"
        return "reads live state" if _READS_LIVE_STATE.search(self.reference) else "offline"


@dataclass(frozen=True)
class Outcome:
    answer: str
    steps: int
    tokens: int


Solver = Callable[[Task, str, Sandbox], Awaitable[Outcome]]  # The task, its channel and its sandbox.


class ReferenceModel:
    """Runs the reference solution, and answers with what that printed."""

    name, solution = "reference", ""

    async def reply(self, request: Request) -> Reply:
        if isinstance(last := request.turns[-1], AssistantTurn):
            return Reply(text=last.results[0].rpartition("\n[")[0])
        return Reply(calls=(Call(id="a", name="run", arguments=json.dumps({"command": quietly(self.solution)})),))


def quietly(script: str) -> str:
    return f"exec 2>/dev/null\n{script}"


def number_in(answer: str) -> int | None:
    """A sentence will do, if it has only one number."""
    numbers = set(re.findall(r"(?<![\w.])-?\d+(?![\w]|\.\d)", re.sub(r"(?<=\d),(?=\d{3})", "", answer)))
    return int(numbers.pop()) if len(numbers) == 1 else None


async def bash(sandbox: Sandbox, script: str, thread: str | None = None) -> CommandResult:
    name = secrets.token_hex(6)
    return await sandbox.run(ActionId(TaskId(name, 1, parent=thread), 1), script, 60)


async def with_shellhand(desk: Desk, home: Path, model: Model, task: Task, channel: str, sandbox: Sandbox) -> Outcome:
    if isinstance(model, ReferenceModel):
        model.solution = task.reference
    async with open_conversation(desk, channel, home) as conversation:
        await bash(sandbox, task.prelude, conversation.thread.id)
        await conversation.say(task.question)
        if await conversation.finish():
            raise KeyboardInterrupt
    ending = conversation.outcome
    assert isinstance(ending, Ending)
    assert ending.spend
    return Outcome(ending.text if isinstance(ending, Answered) else "", ending.spend.steps, ending.spend.usage.tokens)


async def with_mini(python: str, model: dict[str, str], task: Task, _channel: str, sandbox: Sandbox) -> Outcome:
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    peer = await asyncio.create_subprocess_exec(python, "-I", Path(__file__).with_name("mini_swe_agent.py"), **pipes)
    message = {"task": task.question, "steps": MOST_STEPS, **model}
    while True:
        peer.stdin.write(json.dumps(message).encode() + b"\n")
        if "command" not in (said := json.loads(await peer.stdout.readline())):
            await peer.wait()
            return Outcome(**said)
        result = await bash(sandbox, task.prelude + said["command"])
        message = {"output": result.head + (result.cut.tail if result.cut else ""), "returncode": result.status}


@asynccontextmanager
async def solver(options: argparse.Namespace, core: Core) -> AsyncIterator[Solver]:
    wiring, settings = core.wiring, core.wiring.settings
    async with AsyncExitStack() as stack:
        if options.mini_swe_agent:
            access = environment_model(settings)
            if wiring.local_weights:
                server = await stack.enter_async_context(serve_local_model(wiring.local_weights))
                access = replace(server.access, name="local")
            reached_by = {"url": str(access.url), "key": access.key or "none", "model": access.name}
            yield partial(with_mini, options.mini_swe_agent, reached_by)
        else:
            model = ReferenceModel() if options.reference else None
            yield await stack.enter_async_context(shellhand_solver(core, options.verbose, model))


@asynccontextmanager
async def shellhand_solver(core: Core, is_verbose: bool, model: Model | None = None) -> AsyncIterator[Solver]:
    """With no `model`, it has the one that the settings name."""
    wiring = core.wiring
    console = Console(quiet=not is_verbose)
    chat = ConsoleChat(console, console, wiring.shared_files)
    async with wiring.models() as models:
        model = model or models.get(ENVIRONMENT_MODEL)
        async with core.desk(chat, core.driver(lambda _label: model), model.name) as desk:
            yield partial(with_shellhand, desk, wiring.settings.shellhand_home, model)


def wire(home: Path, gguf: Path | None, needs_model: bool = True) -> Wiring:
    settings = Settings.load().model_copy(update={"shellhand_home": home, "database_url": None})
    channels = Channels.parse(f'[defaults]\nsandbox = "local"\nask = "never"\nmax_steps = {MOST_STEPS}')
    wiring = Wiring(settings, channels, is_attended=False)
    configure_console_logs(settings.masker)
    wiring.local_weights = gguf
    if needs_model and settings.uses_local_model and not gguf:
        wiring.prepare_local_model()
    return wiring


async def attempt(solve: Solver, task: Task, channel: str, sandbox: Sandbox) -> tuple[Outcome, int] | None:
    """With the right answer, which is taken afterwards as AgentBench does. None if the task itself does not work."""
    if (await bash(sandbox, task.init, "init")).status != 0:
        return None
    prelude = (await bash(sandbox, "export -p | grep -v SHELLHAND_; printf 'cd %q\\n' \"$PWD\"", "init")).head
    outcome = await solve(replace(task, prelude=prelude), channel, sandbox)
    right = number_in((await bash(sandbox, prelude + quietly(task.reference))).head)
    return None if right is None else (outcome, right)


async def main(options: argparse.Namespace, home: Path) -> None:
    listed = json.loads(options.tasks.read_bytes())
    tasks = [Task(t["description"] + ASK_FOR_A_NUMBER, t["create"]["init"], t["evaluation"]["example"]) for t in listed]
    wiring = wire(home, options.gguf, needs_model=not options.reference)
    results = {}
    async with wiring.core() as core, solver(options, core) as solve:
        sandboxes = core.sandboxes
        for number, task in enumerate(tasks):
            if options.first and (task.kind != "offline" or len(results.get("offline", ())) == options.first):
                continue
            channel = f"console:{number}"
            try:
                result = await attempt(solve, task, channel, sandboxes.get(channel))
            finally:
                await sandboxes.get(channel).reset()
                await sandboxes.get(channel).close()
            if result:
                outcome, right = result
                is_solved = number_in(outcome.answer) == right
                results.setdefault(task.kind, []).append((is_solved, outcome))
                print(
                    f"{number:3} {'solved' if is_solved else 'failed'} ({task.kind}): {right}, {outcome}"[:200],
                    flush=True,
                )
            else:
                print(
                    f"{number:3} left out ({task.kind}): its set-up fails, or its reference prints no number",
                    flush=True,
                )
    for kind, rows in results.items():
        steps, tokens = (sum(getattr(outcome, name) for _, outcome in rows) for name in ("steps", "tokens"))
        print(
            f"{kind}: solved {sum(is_solved for is_solved, _ in rows)} of {len(rows)}, {steps} steps, {tokens:,} tokens"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--first", type=int, metavar="N", help="Only the first N tasks that work offline.")
    parser.add_argument("--gguf", type=Path, help="With no model set, run these weights as the small local model.")
    parser.add_argument("--verbose", action="store_true", help="Show shellhand's steps.")
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--reference", action="store_true", help="Use the reference solutions in place of a model.")
    who.add_argument("--mini-swe-agent", metavar="PYTHON", help="Run that agent, from the Python that has it.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        asyncio.run(main(parser.parse_args(), Path(folder)))
