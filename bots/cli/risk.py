"""`shellhand risk` prints a command's class. It has no sandbox, so it can't read the scripts that a command names."""

import json
import sys

from core.risk.judge import judge
from core.text.escapes import escape_controls


def run_risk(command: str) -> None:
    verdict = judge(command).verdict
    reason = escape_controls(verdict.reason)
    print(verdict.risk)
    print(reason.encode(errors="replace").decode())  # An argument may hold bytes that are not UTF-8.


def run_risk_lines() -> int:
    """Prints one answer for each line, so that input and output stay in step. An unreadable line counts as risky."""
    status = 0
    for number, line in enumerate(sys.stdin.buffer, 1):
        if not line.strip():
            continue
        command = _parse_command(line)
        if command is None:
            problem = f'line {number} is not JSON like {{"command": "ls"}}'
            print(problem, file=sys.stderr)
            answer = {"class": "risky", "reason": problem}
            status = 2
        else:
            verdict = judge(command).verdict
            answer = {"class": verdict.risk, "reason": verdict.reason}
        print(json.dumps(answer), flush=True)
    return status


def _parse_command(line: bytes) -> str | None:
    try:
        command = json.loads(line)["command"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return command if isinstance(command, str) else None
