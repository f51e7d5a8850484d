"""Waits for a job, lists what tasks have left running, and ends one of those."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from . import job_numbers, processes, wire
from .job_messages import JobReport, JobRequest, KillRequest, Listing, ListRequest, Running
from .job_numbers import Record
from .messages import ActionRequest, CommandResult, StopReport
from .processes import Process
from .state import State
from .supervised_command import describe
from .terminal_processes import TerminalProcesses

_POLL_SECONDS = 0.05
_KILL_TIMEOUT_SECONDS = 2


def hurry(state: State, request: ActionRequest) -> None:
    """Has the action return early: a command becomes a job, and a wait for one ends."""
    state.write(f"{request.action}.hurry", True)


def await_job(state: State, request: JobRequest) -> JobReport:
    record = job_numbers.find(state, request.number)
    if not record or not record.action or _thread_of(record.task) != request.thread:
        return JobReport("unknown")
    with suppress(OSError):
        os.utime(state.place(record.task))  # Otherwise the record of a long job would be pruned.
    if not request.action or not request.task:
        return _report(state, record, since=0)[0]
    if stored := state.read(f"{request.action}/report"):  # The bot asks again after a restart.
        return wire.decode(JobReport, stored)
    state.take_receipt(request.action)
    processes.die_with_parent(True)
    deadline = time.monotonic() + request.wait
    while job_numbers.is_running(state, record) and time.monotonic() < deadline:
        if state.is_stopped(request.task) or state.find(f"{request.action}.hurry"):
            break
        time.sleep(_POLL_SECONDS)
    report, read = _report(state, record, since=state.read(f"{record.action}/read") or 0)
    state.write(f"{request.action}/report", wire.encode(report))
    state.write(f"{record.action}/read", read)
    return report


def list_running(state: State, request: ListRequest) -> Listing:
    with state.locked():
        table = processes.Table()
        numbered = job_numbers.all_alive(state)
        known = {record.identity for record in numbered.values()}
        for task, process in _left_running(state, table, request.task):
            if process.identity not in known:
                record = Record(task, describe(process), process.identity)
                numbered[job_numbers.assign(state, record)] = record
    return Listing(
        [
            Running(number, _thread_of(record.task), record.command, is_job=record.action is not None)
            for number, record in sorted(numbered.items())
            if request.task in (None, record.task)
        ]
    )


def kill(state: State, request: KillRequest) -> StopReport:
    record = job_numbers.find(state, request.number)
    if not record or job_numbers.has_ended(state, record):
        return StopReport()
    if record.action:
        state.write(f"{record.action}/killed", True)
    ended: dict[str, str] = {}
    deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
    while True:
        table = processes.Table()
        own = table.with_identities([record.identity, *ended])
        victims = [each for each in table.trees(own) if not (record.action and each.identity == record.identity)]
        is_over = not victims and not (record.action and job_numbers.is_running(state, record))
        if is_over or time.monotonic() > deadline:
            survivors = [ended.pop(victim.identity, "") or describe(victim) for victim in victims]
            return StopReport(list(ended.values()), survivors)
        for victim in victims:
            ended.setdefault(victim.identity, describe(victim))
        table.kill(victims)
        time.sleep(0.002)


def _report(state: State, record: Record, since: int) -> tuple[JobReport, int]:
    """Also returns how many bytes of the output have now been read."""
    is_running = job_numbers.is_running(state, record)  # This comes first, since the job may end between two reads.
    size, text, saved_at = state.read(f"{record.action}/recent") or (0, "", None)
    new = text.encode("latin-1")[since - size :] if size > since else b""
    if size - len(new) > since:  # Half a line may hold half a secret, which could not be recognised.
        new = new.partition(b"\n")[2]
    read = size - len(new.rpartition(b"\n")[2]) if is_running else size
    report = JobReport("running", None, new.decode(errors="replace"), size - len(new) - since, saved_at)
    if is_running:
        return report, read
    stored = state.read(f"{record.action}/job-result")
    result = wire.decode(CommandResult, stored) if stored else CommandResult("unknown")
    if result.ending in ("exited", "timed_out", "stopped"):
        return report._replace(ending=result.ending, status=result.status), read
    return report._replace(ending="unknown"), read


def _left_running(state: State, table: processes.Table, only: str | None) -> list[tuple[str, Process]]:
    """Returns the first process of each tree that has outlived its step, with its task."""
    found: dict[int, tuple[str, Process]] = {}
    busy = [os.path.dirname(name) for name in state.names("tasks/*/*/supervisor")]
    for action in busy:
        children = table.children(table.with_identities([state.read(f"{action}/supervisor") or ""]))
        result = state.read(f"{action}/result")
        if result and (result["ending"] != "went_on" or state.find(f"{action}/job-result")):
            found.update((child.pid, (os.path.dirname(action), child)) for child in children)
    for name in state.names("tasks/*/terminal"):
        task = os.path.dirname(name)
        found.update((root.pid, (task, root)) for root in TerminalProcesses(state, task).roots(table))
    return [
        (task, process)
        for _, (task, process) in sorted(found.items())
        if only in (None, task) and process.name != processes.OWN_NAME
    ]


def _thread_of(task: str) -> str:
    return os.path.basename(task).rpartition("-")[0]
