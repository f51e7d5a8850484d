"""SWE-ReX's or OpenHands' shell, for `bench.speed`.

This runs in their environment. It takes a JSON line on stdin for each thing to do, and answers with the milliseconds.
"""

import asyncio
import json
import logging
import os
import sys
import tempfile
import time
from contextlib import suppress

os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENHANDS_SUPPRESS_BANNER": "1"}
replies, sys.stdout = sys.stdout, sys.stderr  # They print as they load.
logging.disable()


class SweRex:
    def __init__(self) -> None:
        from swerex.runtime import abstract, local

        self._types, self._runtime, self._loop = abstract, local.LocalRuntime(), asyncio.new_event_loop()
        self._loop.run_until_complete(self._runtime.create_session(abstract.CreateBashSessionRequest()))

    def run(self, command: str, timeout: float) -> str:
        from swerex.exceptions import CommandTimeoutError

        with suppress(CommandTimeoutError):
            return self._do(self._types.BashAction(command=command, timeout=timeout))
        return ""

    def interrupt(self) -> str:
        return self._do(self._types.BashInterruptAction())

    def close(self) -> None:
        self._loop.run_until_complete(self._runtime.close())

    def _do(self, action: object) -> str:
        return self._loop.run_until_complete(self._runtime.run_in_session(action)).output


class OpenHands:
    """One terminal, which is quicker than its pooled executor."""

    def __init__(self) -> None:
        from openhands.tools import terminal

        self._action = terminal.TerminalAction
        self._session = terminal.create_terminal_session(work_dir=tempfile.gettempdir(), terminal_type="tmux")
        self._session.initialize()

    def run(self, command: str, timeout: float) -> str:
        return self._session.execute(self._action(command=command, timeout=timeout)).text

    def interrupt(self) -> str:
        return self._session.execute(self._action(command="C-c", is_input=True)).text

    def close(self) -> None:
        self._session.close()


shell = {"SWE-ReX": SweRex, "OpenHands": OpenHands}[sys.argv[1]]()
for line in sys.stdin:
    method, *arguments = json.loads(line)
    start = time.perf_counter()
    output = getattr(shell, method)(*arguments)
    print(json.dumps([(time.perf_counter() - start) * 1000, output[-1000:]]), file=replies, flush=True)
shell.close()
