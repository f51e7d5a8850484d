"""Judges an action with what the sandbox knows: its folder, its variables, and the scripts that it would run."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from core.ports.sandbox import Sandbox
from core.risk.judge import Judgement, judge
from core.risk.scripts import ShellContext
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.settings.network import PROXY_PORT, tcp_addresses
from core.text.cutting import clip

MAX_FILES = 200  # The sandbox is asked for no more than this many at once.
_MAX_SCRIPT_DEPTH = 8  # Scripts may run scripts that run scripts.
_MAX_QUICK_CHARACTERS = 300
_QUICK_SECONDS = 0.005


async def judge_in_sandbox(
    submission: Submission, sandbox: Sandbox, thread_id: str, terminal: ShellContext | None
) -> tuple[Judgement, ShellContext]:
    """Returns the judgement, and the facts that it rests on."""
    if submission.finding:
        return Judgement([submission.finding], [], set()), ShellContext("")
    shell = terminal or await sandbox.inspect(thread_id, [])
    doubt = submission.doubt
    for _ in range(_MAX_SCRIPT_DEPTH):
        judgement = await judge_with(submission, shell)
        if not judgement.wanted:
            break
        more = await sandbox.inspect(thread_id, sorted(judgement.wanted)[:MAX_FILES])
        shell = replace(shell, files={**shell.files, **more.files})
    else:
        doubt = "it runs too many scripts to read beforehand"
    if doubt:
        judgement.findings.insert(0, Finding("risky", doubt, (submission.text,)))
    return judgement, shell


async def judge_with(submission: Submission, shell: ShellContext) -> Judgement:
    """Most commands are judged sooner than a thread is woken. The others must not hold up the event loop."""
    if len(submission.code) <= _MAX_QUICK_CHARACTERS and not shell.files:
        started = time.thread_time()
        judgement = judge(submission.code, shell, submission.language, _QUICK_SECONDS)
        if time.thread_time() - started < _QUICK_SECONDS:
            return judgement
    return await asyncio.to_thread(judge, submission.code, shell, submission.language)


def spare_own_localhost(judgement: Judgement, network: Sequence[str]) -> None:
    """Lowers the class of each request that stays in the sandbox. Ports that `network` lists lead out of it."""
    ports_leading_out: set[int | None] = {port for _, port in tcp_addresses(network)}
    if ports_leading_out:
        ports_leading_out.add(None)  # An unknown port may be one of them.
    ports_leading_out.add(PROXY_PORT)
    for index, finding in enumerate(judgement.findings):
        if finding.risk == "risky" and finding.local_ports and ports_leading_out.isdisjoint(finding.local_ports):
            judgement.findings[index] = replace(finding, risk="write", reason="it talks to a server in the sandbox")


async def weigh_losses(judgement: Judgement, sandbox: Sandbox, thread_id: str) -> list[str]:
    """On a team's own host, a file may be someone's only copy. Adds a finding for each, and returns their paths."""
    if not sandbox.is_team_host:
        return []
    targets = list(dict.fromkeys(loss.target for loss in judgement.losses if loss.target))
    found = await sandbox.files_at_risk(thread_id, targets) if targets else []
    file_by_target = dict(zip(targets, found, strict=True))
    for loss in judgement.losses:
        if not loss.target:
            what = "a file whose name or folder can't be known beforehand"
        elif file := file_by_target[loss.target]:
            what = f"{clip(file, 200)}, which this thread did not make and git can't restore"
        else:
            continue
        judgement.findings.append(replace(loss.finding, reason=f"{loss.finding.reason} {what}"))
    return sorted({file for file in found if file})
