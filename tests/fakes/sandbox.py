"""Sandboxes in memory, for tests whose subject is not the sandbox.

They belong to the test, so their files, receipts and commands outlast a restart of the bot.
"""

import asyncio
import secrets
from collections import defaultdict
from dataclasses import dataclass

from core.errors import SandboxError
from core.ports.sandbox import CommandResult, FileCopy, Screen, StopReport, Survey
from core.ports.workspace import Findings
from core.risk.locations import Locations
from core.risk.scripts import File, ShellContext
from core.risk.typed import TerminalLine
from tests.fakes.shell import HOME, Machine, Shell, UnknownCommandError
from tests.support import Sleep

_SCREEN_ROWS = 36


class FakeSandboxPool:
    def __init__(self):
        self.unknown = []  # What a sandbox was asked for and can't do. The fixture fails the test if there is any.
        self._scripts = {}
        self._sandboxes = {}

    def get(self, channel):
        if channel not in self._sandboxes:
            self._sandboxes[channel] = FakeSandbox(self._scripts, self.unknown)
        return self._sandboxes[channel]

    async def keep_networks(self, used_channels):
        """A sandbox in memory has no network."""

    async def close(self):
        """Leaves everything running, as the real pool does."""

    def script(self, command, output="", status=0):
        """Teaches every sandbox one simple command. If `output` is an iterator, each run prints its next item."""
        self._scripts[command] = lambda: (output if isinstance(output, str) else next(output), status)

    def sleep(self):
        return FakeSleep(self)

    @property
    def processes(self):
        return [process for sandbox in self._sandboxes.values() for process in sandbox.processes]

    async def shut_down(self):
        for sandbox in self._sandboxes.values():
            await sandbox.reset()


class FakeSleep(Sleep):
    """A `Sleep` that is looked for in the fake sandboxes."""

    def __init__(self, pool):
        super().__init__()
        self._pool = pool

    @property
    def count(self):
        return len(self._processes())

    async def end(self):
        await self.started()
        self._processes()[0].ended.set()

    def _processes(self):
        return [process for process in self._pool.processes if process.command == str(self)]


@dataclass
class _Job:
    """A command line that has been started."""

    task: object
    running: asyncio.Task
    output: list


class FakeSandbox:
    name = "fake"
    is_team_host = False
    persistent_folders = ()

    def __init__(self, scripts, unknown):
        self._scripts = scripts
        self._unknown = unknown
        self._boot()

    def _boot(self):
        self._boot_id = secrets.token_hex(8)
        self._machine = Machine(self._scripts)
        self._shells = defaultdict(lambda: Shell(self._machine))  # Each thread has its own.
        self._jobs = {}
        self._receipts = set()
        self._stops = {}  # A stopped task maps to the commands that its stop ended.
        self._terminal_shell = Shell(self._machine)
        self._terminal_job = None
        self._screen = ["~[0]$ "]
        self._line = ""

    @property
    def files(self):
        return self._machine.files

    @property
    def processes(self):
        return [process for process in self._machine.processes if not process.ended.is_set()]

    # Its life

    async def follow_settings(self):
        pass

    async def connect(self):
        pass

    async def boot_id(self):
        return self._boot_id

    async def has_receipt(self, action):
        return action in self._receipts

    async def stop_setup(self):
        return StopReport()

    async def stop(self, task):
        ended = self._stops.setdefault(task, [])
        ended += [process.command for process in self.processes if process.task == task]
        await self._kill(task)
        return StopReport(ended=list(ended))

    async def reset(self):
        for task in {job.task for job in self._jobs.values()}:
            await self._kill(task)
        self._boot()
        return True

    async def _kill(self, task):
        jobs = [job.running for job in self._jobs.values() if job.task == task]
        for job in jobs:
            job.cancel()
        for process in self.processes:
            if process.task == task:
                process.ended.set()
        await asyncio.gather(*jobs, return_exceptions=True)

    def _take_receipt(self, key):
        is_first = key not in self._receipts
        self._receipts.add(key)
        return is_first

    def _refuse(self, what):
        self._unknown.append(what)
        return SandboxError(f"The fake sandbox can't do this: {what}")

    # Commands

    async def run(self, action, command, timeout, is_read_only=False, assumed_shell=None, job_after=None):
        if action.task in self._stops and action not in self._receipts:
            return CommandResult("stopped")
        if self._take_receipt(action):
            shell = self._shells[action.task.parent or action.task.thread]
            self._start(action, action.task, shell, command, output=[])
        job = self._jobs[action]
        await asyncio.wait([job.running], timeout=timeout)  # A caller that is cancelled leaves the job running.
        if not job.running.done():
            raise self._refuse(f"a timeout of {command}")
        output = "".join(job.output)
        if job.running.cancelled():
            return CommandResult("stopped" if action.task in self._stops else "unknown", head=output)
        return CommandResult("exited", job.running.result(), head=output)

    async def hurry(self, action):
        """No command becomes a job here, as when a real sandbox has its limit of them."""

    async def list_running(self, task):
        return []

    async def latest_output(self, action):
        return "".join(self._jobs[action].output) if action in self._jobs else ""

    def _start(self, key, task, shell, command, output):
        async def run():
            try:
                return await shell.run(command, task, output.append)
            except UnknownCommandError as error:
                raise self._refuse(str(error)) from None

        self._jobs[key] = _Job(task, asyncio.create_task(run()), output)
        return self._jobs[key]

    # The terminal. It takes whole lines of plain text, and only at its prompt.

    async def keys(self, action, data, wait):
        if action.task in self._stops:
            return self._capture("stopped")
        if data and not self._take_receipt(action):
            return self._capture("interrupted")
        self._type(data)
        if self._terminal_job:
            await asyncio.wait([self._terminal_job.running], timeout=wait)
        self._prompt_if_done()
        return self._capture("waited" if self._terminal_job else "prompt")

    async def type_up_to_enter(self, action, part, data):
        if action.task in self._stops or (action, part, "enter") in self._receipts:
            return None
        if self._take_receipt((action, part, "text")):
            self._type(data)
        return self._current_line()

    async def press_enter(self, action, part, key, line):
        if line != self._current_line():
            return False
        if action.task not in self._stops and self._take_receipt((action, part, "enter")):
            self._screen.append(f"{self._line}\n")
            shell = self._terminal_shell
            self._terminal_job = self._start((action, part), action.task, shell, self._line, self._screen)
            self._line = ""
            await asyncio.sleep(0)  # A command that does not sleep is then over.
        return True

    async def discard_line(self):
        self._line = ""

    def print_on_screen(self, text):
        """Acts as a program in the background that writes to the terminal."""
        self._screen.append(text)

    def _type(self, data):
        self._prompt_if_done()
        if data and (self._terminal_job or not data.decode().isprintable()):
            raise self._refuse(f"the keys {data}")
        self._line += data.decode()

    def _current_line(self):
        return TerminalLine("shell", ["bash"], self._terminal_shell.folder, self._line, self._line, variables={})

    def _prompt_if_done(self):
        if self._terminal_job and self._terminal_job.running.done():
            running = self._terminal_job.running
            self._screen.append(f"~[{130 if running.cancelled() else running.result()}]$ ")
            self._terminal_job = None

    def _capture(self, ending):
        rows = "".join([*self._screen, self._line]).split("\n")[-_SCREEN_ROWS:]
        return Screen(ending, "\n".join(rows), row=len(rows) - 1, column=len(rows[-1]))

    # What the gate asks

    async def inspect(self, thread, names):
        shell = self._shells[thread]
        files = {name: self._describe(name, shell) for name in names}
        return ShellContext(shell.folder, files, variables={"HOME": HOME})

    @property
    def workspace(self):
        return self

    async def find_guidance(self, thread, paths, known):
        """It holds no repository."""
        return Findings({}, {})

    async def survey(self, thread):
        folder = self._shells[thread].folder
        inside = [path.removeprefix(f"{folder}/") for path in self.files if path.startswith(f"{folder}/")]
        return Survey(
            "Fake Linux, x86_64", "root", folder, sorted({"".join(name.partition("/")[:2]) for name in inside})
        )

    def last_shell(self, thread):
        return None

    def _describe(self, name, shell):
        if "/" not in name:
            return File("program")
        data = self.files.get(shell.resolve(name))
        return File("missing") if data is None else File("text", data.decode(errors="replace"))

    async def locate(self, folders, paths):
        return Locations({path: Shell(self._machine).resolve(path) for path in [*folders, *paths]}, [])

    async def reset_folder(self, thread):
        self._shells[thread].folder = HOME

    async def files_at_risk(self, thread, targets):
        raise self._refuse("files_at_risk")

    # Files

    async def write_file(self, path, data):
        path = Shell(self._machine).resolve(path)
        self.files[path] = data
        return path

    async def read_file(self, path):
        if self.files.get(path) is None:
            raise SandboxError(f"There is no {path}.")
        return self.files[path]

    async def stream_file(self, path):
        yield await self.read_file(path)

    async def snapshot_file(self, action, path, max_bytes, takes_folders=False):
        if action.task in self._stops:
            return FileCopy(problem="the task was stopped")
        source = self._shells[action.task.parent or action.task.thread].resolve(path)
        data = self.files.get(source)
        if data is None:
            return FileCopy(problem=f"{source} is not a file" if source in self.files else f"there is no {source}")
        if not data:
            return FileCopy(problem="it is empty")
        if len(data) > max_bytes:
            return FileCopy(problem=f"it is larger than the limit of {max_bytes // 10**6} MB", is_too_large=True)
        copy = f"{HOME}/.local/state/shellhand/copies/{len(self.files)}"
        self.files[copy] = data
        return FileCopy(copy, len(data))

    async def keep_for_undo(self, task, reach, is_manual):
        return False

    async def seal_changes(self, task):
        pass

    async def undo(self, task, by):
        raise self._refuse("undo")

    async def change_file(self, action, path, old, new):
        raise self._refuse("change_file")
