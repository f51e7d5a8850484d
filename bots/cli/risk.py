"""`shellhand risk`. It has no sandbox, so it can't read the scripts that a command names."""

import json
import sys

from core.risk.judge import judge
from core.text.escapes import escape_controls


def run_risk(command: str) -> None:
    verdict = judge(command).verdict
    print(verdict.risk, escape_controls(verdict.reason).encode(errors="replace").decode(), sep="\n")


def run_risk_lines() -> int:
    """Every line gets one answer, so that they stay in step. A line that can't be read is risky."""
    status = 0
    for number, line in enumerate(sys.stdin.buffer, 1):
        if not line.strip():
            continue
        if (command := _command_in(line)) is None:
            problem = f'line {number} is not JSON like {{"command": "ls"}}'
            print(problem, file=sys.stderr)
            answer, status = {"class": "risky", "reason": problem}, 2
        else:
            verdict = judge(command).verdict
            answer = {"class": verdict.risk, "reason": verdict.reason}
        print(json.dumps(answer), flush=True)
    return status


def _command_in(line: bytes) -> str | None:
    try:
        command = json.loads(line)["command"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return command if isinstance(command, str) else None
