"""Starts `shellhand` by forking a process that has imported everything, which saves seconds of CPU each time.

What it starts is a real process: it has its own environment and streams, and it can be signalled and killed.
"""

import asyncio
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import traceback
import warnings

import openai

from tests.fakes.model import FakeModel, done
from tests.support import ROOT

_MAX_MESSAGE_BYTES = 2**17
_LIBRARIES = ("genai_prices.data", "rich.status")  # These are otherwise imported only at their first use.


class ForkServer:
    def __enter__(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen([sys.executable, "-m", __name__], stdin=theirs, cwd=ROOT)
        return self

    def __exit__(self, *_):
        self._socket.close()
        self._server.wait()

    async def start(self, arguments, environment, streams, constants=None):
        """`streams` holds three file descriptors. `constants` maps dotted names to the values that they get."""
        request = {"arguments": arguments, "environment": environment, "folder": os.getcwd(), "constants": constants}
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._socket, [json.dumps(request).encode()], [*streams, theirs.fileno()])
        reports, connection = await asyncio.open_unix_connection(sock=ours)
        pid = await reports.readline()
        assert pid, "The fork server has ended."
        return ForkedProcess(int(pid), reports, connection)


class ForkedProcess:
    """Has the methods of asyncio's `Process` that the tests use."""

    def __init__(self, pid, reports, connection):
        self.pid = pid
        self.returncode = None
        self._exited = asyncio.create_task(self._read_status(reports, connection))

    async def _read_status(self, reports, connection):
        self.returncode = int(await reports.readline())
        connection.close()

    async def wait(self):
        await asyncio.shield(self._exited)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is not None:
            raise ProcessLookupError
        os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _serve():
    requests = socket.socket(fileno=os.dup(0))
    _import_everything()
    asyncio.run(_call_a_model())
    gc.freeze()  # A collection in a child would copy every page that it shares with this process.
    monitors = []
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, _MAX_MESSAGE_BYTES, 4)
        if not message:
            break
        monitors.append(os.fork())
        if monitors[-1] == 0:
            requests.close()
            _monitor(json.loads(message), *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    for pid in monitors:
        os.waitpid(pid, 0)
    os._exit(0)


def _import_everything():
    with warnings.catch_warnings(action="ignore"):
        for name in _LIBRARIES:
            importlib.import_module(name)
        for module in pkgutil.walk_packages([str(ROOT / "bots")], "bots."):
            importlib.import_module(module.name)


async def _call_a_model():
    """The OpenAI client loads much of itself only at its first call."""
    async with FakeModel() as model:
        model.script(done("warm"))
        http_client = openai.DefaultAsyncHttpxClient(trust_env=False)
        async with openai.AsyncOpenAI(base_url=model.url, api_key="none", http_client=http_client) as client:
            await client.responses.create(model="any", input=[{"role": "user", "content": "hi"}], store=False)


def _monitor(request, stdin, stdout, stderr, reports):
    """Starts the program, and reports its pid and then its exit status."""
    pid = os.fork()
    if pid == 0:
        for number, descriptor in enumerate((stdin, stdout, stderr)):
            os.dup2(descriptor, number)
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    try:
        if pid == 0:
            os.close(reports)
            os._exit(_run(**request))
        os.write(reports, b"%d\n" % pid)
        _, status = os.waitpid(pid, 0)
        os.write(reports, b"%d\n" % os.waitstatus_to_exitcode(status))
    finally:
        os._exit(1)


def _run(arguments, environment, folder, constants):
    """Returns the exit status."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["shellhand", *arguments]
    _reopen_streams()
    try:
        for path, value in (constants or {}).items():
            module, _, name = path.rpartition(".")
            setattr(importlib.import_module(module), name, value)
        importlib.import_module("bots.cli.main").main()
    except SystemExit as ending:
        return ending.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


def _reopen_streams():
    """Python's stream objects remember what kind of file they were opened on."""
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)


if __name__ == "__main__":
    _serve()
