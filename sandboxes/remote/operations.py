"""Lists all that the bot can ask of the host, with the type of each request and of its reply.

The client and the server both go through this list, so mypy checks each against the other.
"""

from __future__ import annotations

from typing import Generic, TypeVar

from . import archive_messages, hold_messages, job_messages, messages, undo_messages, workspace_messages

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Operation(Generic[Request, Reply]):
    def __init__(self, name: str, request_type: type[Request], reply_type: type[Reply]) -> None:
        self.name = name
        self.request_type = request_type
        self.reply_type = reply_type


_NoneType = type(None)

# Commands
RUN = Operation("run", messages.RunRequest, messages.CommandResult)
LATEST_OUTPUT = Operation("latest_output", messages.ActionRequest, str)
HAS_RECEIPT = Operation("has_receipt", messages.ActionRequest, bool)
STOP = Operation("stop", messages.StopRequest, messages.StopReport)

# The team's tools and know-how
FIND_GUIDANCE = Operation("find_guidance", workspace_messages.GuidanceRequest, workspace_messages.Guidance)
COMPARE_SKILLS = Operation("compare_skills", workspace_messages.SkillsRequest, workspace_messages.SkillsReport)
NEW_ENVIRONMENT = Operation("new_environment", _NoneType, workspace_messages.Environment)

# The terminal
KEYS = Operation("keys", messages.KeysRequest, messages.KeysReply)
TYPE_UP_TO_ENTER = Operation("type_up_to_enter", messages.TypeLineRequest, messages.TypeLineReply)
PRESS_ENTER = Operation("press_enter", messages.PressEnterRequest, bool)  # Returns False if the line has changed.
DISCARD_LINE = Operation("discard_line", _NoneType, _NoneType)
PREPARE_ATTACH = Operation("prepare_attach", _NoneType, messages.AttachReply)
PERSON_TYPES = Operation("person_types", messages.PersonTypesRequest, _NoneType)

# What a task and the risk gate ask
SURVEY = Operation("survey", messages.ThreadRequest, messages.Survey)
INSPECT = Operation("inspect", messages.InspectRequest, messages.ShellContext)
RESET_FOLDER = Operation("reset_folder", messages.ThreadRequest, _NoneType)
FILES_AT_RISK = Operation("files_at_risk", messages.FilesAtRiskRequest, messages.FilesAtRiskReply)
LOCATE = Operation("locate", messages.LocateRequest, messages.Locations)

# Files
WRITE_CHUNK = Operation("write_chunk", messages.WriteChunkRequest, str)  # Returns the file's whole path.
READ_CHUNK = Operation("read_chunk", messages.ReadChunkRequest, bytes)  # Returns no bytes at the end of the file.
SNAPSHOT_FILE = Operation("snapshot_file", messages.SnapshotRequest, messages.FileCopy)
CHANGE_FILE = Operation("change_file", messages.ChangeFileRequest, messages.FileChange)

# The whole home folder
PACK = Operation("pack", archive_messages.ArchiveRequest, archive_messages.ArchiveReport)
UNPACK = Operation("unpack", archive_messages.ArchiveRequest, archive_messages.ArchiveReport)
DISCARD_ARCHIVE = Operation("discard_archive", archive_messages.ArchiveRequest, _NoneType)

# Jobs
HURRY = Operation("hurry", messages.ActionRequest, _NoneType)
AWAIT_JOB = Operation("await_job", job_messages.JobRequest, job_messages.JobReport)
LIST_RUNNING = Operation("list_running", job_messages.ListRequest, job_messages.Listing)
KILL = Operation("kill", job_messages.KillRequest, messages.StopReport)

# Requests with a credential
FIND_SENDER = Operation("find_sender", hold_messages.SenderRequest, hold_messages.Sender)
PAUSE_CLOCK = Operation("pause_clock", hold_messages.PauseRequest, _NoneType)

# Undo
KEEP_FOR_UNDO = Operation("keep_for_undo", undo_messages.KeepRequest, bool)  # Returns whether the sweeps can be undone.
SEAL_CHANGES = Operation("seal_changes", undo_messages.TaskRequest, _NoneType)
UNDO = Operation("undo", undo_messages.UndoRequest, undo_messages.UndoReport)

# The sandbox as a whole
RUN_SETUP = Operation("run_setup", messages.SetupRequest, messages.CommandResult)
STOP_SETUP = Operation("stop_setup", _NoneType, messages.StopReport)
PREPARE_IDLE_STOP = Operation("prepare_idle_stop", _NoneType, bool)  # Returns whether the sandbox is idle.
CLEAR_STATE = Operation("clear_state", _NoneType, _NoneType)
