"""Carries out one call of the bot's."""

from __future__ import annotations

import signal
from typing import Any, Callable

from . import (
    archives,
    clock,
    commands,
    edits,
    enter_key,
    guidance,
    incidents,
    inspection,
    jobs,
    lifecycle,
    operations,
    ownership,
    repositories,
    senders,
    setup_script,
    skills,
    stop,
    survey,
    terminal,
    threads,
    transfer,
    undo_keeping,
    undo_restoring,
    wire,
)
from .messages import CommandResult, KeysReply
from .operations import Operation, Reply, Request
from .state import State


def _route(
    operation: Operation[Request, Reply], handler: Callable[[State, Request], Reply]
) -> tuple[str, Callable[[State, Any], object]]:
    """Pairs an operation with its handler. This signature makes mypy check that their types agree."""

    def handle(state: State, data: Any) -> Reply:
        return handler(state, wire.decode(operation.request_type, data))

    return operation.name, handle


HANDLERS = dict(
    [
        _route(operations.RUN, commands.run),
        _route(operations.LATEST_OUTPUT, commands.latest_output),
        _route(operations.HAS_RECEIPT, commands.has_receipt),
        _route(operations.STOP, stop.stop_task),
        _route(operations.KEYS, terminal.press_keys),
        _route(operations.TYPE_UP_TO_ENTER, enter_key.type_up_to_enter),
        _route(operations.PRESS_ENTER, enter_key.press_enter),
        _route(operations.DISCARD_LINE, enter_key.discard_line),
        _route(operations.PREPARE_ATTACH, terminal.prepare_attach),
        _route(operations.PERSON_TYPES, terminal.note_person_typing),
        _route(operations.FIND_GUIDANCE, guidance.find),
        _route(operations.COMPARE_SKILLS, skills.compare),
        _route(operations.NEW_ENVIRONMENT, threads.new_environment),
        _route(operations.SURVEY, survey.survey),
        _route(operations.INSPECT, inspection.inspect),
        _route(operations.RESET_FOLDER, threads.reset_folder),
        _route(operations.FILES_AT_RISK, ownership.files_at_risk),
        _route(operations.LOCATE, repositories.locate),
        _route(operations.WRITE_CHUNK, transfer.write_chunk),
        _route(operations.READ_CHUNK, transfer.read_chunk),
        _route(operations.SNAPSHOT_FILE, transfer.snapshot_file),
        _route(operations.CHANGE_FILE, edits.change_file),
        _route(operations.PACK, archives.pack),
        _route(operations.UNPACK, archives.unpack),
        _route(operations.DISCARD_ARCHIVE, archives.discard),
        _route(operations.HURRY, jobs.hurry),
        _route(operations.AWAIT_JOB, jobs.await_job),
        _route(operations.LIST_RUNNING, jobs.list_running),
        _route(operations.KILL, jobs.kill),
        _route(operations.FIND_SENDER, senders.find_sender),
        _route(operations.PAUSE_CLOCK, clock.pause),
        _route(operations.KEEP_FOR_UNDO, undo_keeping.keep),
        _route(operations.SEAL_CHANGES, undo_keeping.seal),
        _route(operations.UNDO, undo_restoring.undo),
        _route(operations.RUN_SETUP, setup_script.run),
        _route(operations.STOP_SETUP, setup_script.stop),
        _route(operations.PREPARE_IDLE_STOP, lifecycle.prepare_idle_stop),
        _route(operations.CLEAR_STATE, lifecycle.clear_state),
    ]
)


def answer(state: State, call: wire.Call) -> wire.Answer:
    lifecycle.note_use()
    try:
        reply = HANDLERS[call.operation](state, call.request)
        return wire.Answer(call.id, reply, incidents=_take_incidents(state, reply))
    except Exception as error:
        return wire.Answer(call.id, error=str(error) or type(error).__name__)


def _take_incidents(state: State, reply: object) -> list[str]:
    """Incidents go only with the result of a command or of keys, because the bot shows them there."""
    if isinstance(reply, CommandResult):
        return incidents.take(state, was_killed=reply.status == 128 + signal.SIGKILL)
    if isinstance(reply, KeysReply):
        return incidents.take(state, was_killed=False)
    return []
