"""Has the host's own bash check a command's syntax, without running it."""

from __future__ import annotations

import os
import subprocess

_EARLY_END_MESSAGES = (b"unexpected end of file", b"unexpected EOF while", b"delimited by end-of-file")


def is_valid(command: str) -> bool:
    """Returns whether bash reads the command with no error and no warning."""
    checked = _check(command)
    return checked.returncode == 0 and not checked.stderr


def is_unfinished(command: str) -> bool:
    """Returns whether an interactive bash would only ask for more lines."""
    errors = _check(f"{command}\n").stderr
    if b"near unexpected token" in errors:
        return False
    first_error = errors.partition(b"\n")[0]
    return any(message in first_error for message in _EARLY_END_MESSAGES)


def _check(command: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        ["bash", "--norc", "-n"], input=command.encode(), capture_output=True, env={"PATH": os.environ["PATH"]}
    )
