"""Starts `sandboxes.remote` at the far end of an SSH connection, without writing it to the host's disk."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import asyncssh

from core.errors import SandboxError
from sandboxes.remote import wire

Process = asyncssh.SSHClientProcess[bytes]

# A connection that has gone silent is noticed sooner, so only the host's own delay takes this long.
_START_SECONDS = 20
_COMMAND_NOT_FOUND = 127
_CHECK_START_UP = "Check the account's shell and its start-up files, such as ~/.bashrc"

# Any login shell can parse this command. It says that it is ready, and runs the first line of stdin that is for it.
_READY = "shellhand-ready"
_COMMAND = (
    f"""python3 -I -S -c 'import sys; print(" ".join(["{_READY}"] + sys.argv[1:])); sys.stdout.flush(); """
    """exec(eval(next(line for line in sys.stdin.buffer if not line.startswith(b"exec"))))'"""
)
# A start-up file may replace the shell with another, which then runs its stdin in place of the command. So stdin has
# the command too, and nothing else until Python is ready for it.
_REPLACED = "replaced"
_FIRST_LINE = f"exec {_COMMAND} {_REPLACED}\n"

# The loader must parse on an old Python too. The start makes many objects and little garbage, so it runs without the
# garbage collector. Freezing those objects then keeps each forked request from copying their memory.
_LOADER = """
import gc, sys
gc.disable()
import importlib.util, json
if sys.version_info < (3, 8):
    sys.exit("its python3 is older than 3.8. Install a newer one there")
sources, program, setup = json.loads(sys.stdin.buffer.readline())
class Loader:
    def find_spec(self, name, path, target=None):
        if name in sources:
            return importlib.util.spec_from_loader(name, self, is_package="." not in name)
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        exec(compile(sources[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Loader())
server = importlib.import_module(program)
gc.freeze()
gc.enable()
server.serve(setup)
"""


@dataclass(frozen=True)
class Bootstrap:
    host: str  # Messages name the host by this.
    setup: wire.ChannelSetup
    report: Callable[[str], None]
    program: str = "remote.server"

    async def start(self, connection: asyncssh.SSHClientConnection) -> tuple[Process, wire.Greeting]:
        process = await connection.create_process(_COMMAND, encoding=None, stderr=asyncssh.STDOUT)
        process.stdin.write(_FIRST_LINE.encode())
        try:
            async with asyncio.timeout(_START_SECONDS):
                how = await self._read_past(_READY, process)
        except TimeoutError as error:
            raise self._start_error(f"its shell did not start in {_START_SECONDS} s. {_CHECK_START_UP}.") from error
        if _REPLACED.encode() in how:
            self.report(f"the login worked, but it starts another shell even for a command. {_CHECK_START_UP}")
        program = json.dumps([_sources(), self.program, wire.encode(self.setup)])
        process.stdin.write(f"{_LOADER!a}\n{program}\n".encode())
        greeting = wire.from_line(wire.Greeting, await self._read_past(wire.GREETING_PREFIX, process))
        if greeting.missing:
            raise self._missing_programs_error(greeting.missing)
        return process, greeting

    async def _read_past(self, mark: str, process: Process) -> bytes:
        """Skips whatever the start-up files print, and returns the rest of the line that has the mark."""
        last_line = b""
        while line := await process.stdout.readline():
            _, found, rest = line.rpartition(mark.encode())
            if found and b"sys.argv" not in rest:  # A shell may echo the command itself.
                return rest
            last_line = line.strip() or last_line
        await process.wait_closed()
        if process.returncode is None or process.returncode < 0:  # A stop of the sandbox ends in a signal.
            raise ConnectionResetError("the connection closed")
        last_words = last_line.decode(errors="replace")[:300]
        if process.returncode == _COMMAND_NOT_FOUND or ("python3" in last_words and "not found" in last_words.lower()):
            raise self._missing_programs_error(["python3"])
        if mark == _READY:
            raise self._start_error(f"its shell ended at once ({last_words or 'in silence'}). {_CHECK_START_UP}.")
        raise SandboxError(f"shellhand could not start on {self.host}: {last_words}")

    def _start_error(self, problem: str) -> SandboxError:
        return SandboxError(f"The login to the sandbox ({self.host}) worked, but {problem}")

    def _missing_programs_error(self, missing: Sequence[str]) -> SandboxError:
        return SandboxError(
            f"{self.host} lacks {' and '.join(missing)}. A sandbox needs Linux with bash, python3 and tmux "
            "(on Debian or Ubuntu: sudo apt-get install python3 tmux)."
        )


@cache
def _sources() -> dict[str, str]:
    """Returns the source of each module, by the name that the module has on the host."""
    sources = {}
    for file in files("sandboxes.remote").iterdir():
        if file.name.endswith(".py"):
            module = f"remote.{file.name.removesuffix('.py')}".removesuffix(".__init__")
            sources[module] = file.read_text("utf-8")
    return sources
