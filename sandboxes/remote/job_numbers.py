"""Gives each job, and each other process that a task has left running, a number that people can name it by."""

from typing import Dict, NamedTuple, Optional

from . import processes, wire
from .state import State

MAX_JOBS = 10

_FOLDER = "jobs"
_COUNTER = "last-job"
_MAX_COMMAND_CHARACTERS = 500


class Record(NamedTuple):
    task: str
    command: str
    identity: str  # That of a job's supervisor, or else of the process itself.
    action: Optional[str] = None  # Only a job has one.


def assign(state: State, record: Record) -> int:
    """The caller holds the state's lock."""
    number = int(state.read(_COUNTER) or 0) + 1
    state.write(_COUNTER, number)
    state.write(f"{_FOLDER}/{number}", wire.encode(record._replace(command=record.command[:_MAX_COMMAND_CHARACTERS])))
    return number


def find(state: State, number: int) -> Optional[Record]:
    stored = state.read(f"{_FOLDER}/{number}")
    return wire.decode(Record, stored) if stored else None


def all_alive(state: State) -> Dict[int, Record]:
    """Also forgets the numbers of tasks that have been pruned."""
    alive = {}
    for name in state.names(f"{_FOLDER}/[0-9]*"):
        number = int(name.partition("/")[2])
        record = find(state, number)
        if record and is_running(state, record):
            alive[number] = record
        elif not record or not state.find(record.task):
            state.delete(name)
    return alive


def is_running(state: State, record: Record) -> bool:
    return processes.find(record.identity) is not None and not has_ended(state, record)


def has_ended(state: State, record: Record) -> bool:
    return bool(record.action and state.find(f"{record.action}/job-result"))


def has_room(state: State) -> bool:
    return sum(record.action is not None for record in all_alive(state).values()) < MAX_JOBS
