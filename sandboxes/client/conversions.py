"""Converts between the core's types and the remote program's messages. Neither side may import the other."""

from collections.abc import Sequence

from core.ports.sandbox import CommandResult, Pipeline, Screen, Sender, StopReport, TruncatedOutput
from core.ports.undo import Paths, UndoReport
from core.risk.locations import Locations, Repository
from core.risk.losses import Target
from core.risk.scripts import File, ShellContext
from core.risk.typed import TerminalLine
from sandboxes.client.names import parse_action_name, parse_task_name
from sandboxes.remote import hold_messages, messages, undo_messages


def to_command_result(result: messages.CommandResult, incidents: Sequence[str]) -> CommandResult:
    return CommandResult(
        ending=result.ending,
        status=result.status,
        head=result.head,
        cut=_to_truncated_output(result.cut) if result.cut else None,
        survivors=result.survivors,
        pipelines=[Pipeline(pipeline.started, pipeline.codes, pipeline.is_repeat) for pipeline in result.pipelines],
        job=result.job,
        stays_in=result.stays_in,
        incidents=[*result.remarks, *incidents],
    )


def _to_truncated_output(cut: messages.TruncatedOutput) -> TruncatedOutput:
    return TruncatedOutput(lines=cut.lines, size=cut.size, tail=cut.tail, path=cut.path, saved_whole=cut.saved_whole)


def to_stop_report(report: messages.StopReport) -> StopReport:
    return StopReport(ended=report.ended, survivors=report.survivors)


def to_screen(reply: messages.KeysReply, incidents: Sequence[str]) -> Screen:
    if not reply.screen:
        return Screen(ending=reply.ending, incidents=incidents)
    return Screen(
        ending=reply.ending,
        ansi=reply.screen.ansi,
        row=reply.screen.row,
        column=reply.screen.column,
        shows_cursor=reply.screen.shows_cursor,
        is_alternate=reply.screen.is_alternate,
        is_new=reply.is_new,
        incidents=incidents,
    )


def to_terminal_line(line: messages.TerminalLine) -> TerminalLine:
    return TerminalLine(
        reader=line.pending.reader,
        program=list(line.pending.program),
        folder=line.pending.folder,
        text=line.pending.text,
        shown=line.cursor.shown,
        on_last_row=line.cursor.on_last_row,
        is_full_screen=line.cursor.is_full_screen,
        is_unfinished=line.is_unfinished,
        variables=line.variables,
    )


def from_terminal_line(line: TerminalLine) -> messages.PendingInput:
    return messages.PendingInput(reader=line.reader, program=line.program, folder=line.folder, text=line.text)


def to_shell_context(context: messages.ShellContext) -> ShellContext:
    return ShellContext(
        folder=context.folder,
        files={name: File(file.kind, file.text) for name, file in context.files.items()},
        variables=context.variables,
        exported=context.exported,
        gone_folder=context.gone_folder,
        functions=context.functions,
        aliases=context.aliases,
        arrays=context.arrays,
        stamp=context.stamp,
    )


def from_target(target: Target) -> messages.Target:
    return messages.Target(
        pattern=target.pattern,
        follows_links=target.follows_links,
        sources=target.sources,
        only_tracked=target.only_tracked,
        moves_to=target.moves_to,
    )


def to_locations(locations: messages.Locations) -> Locations:
    return Locations(locations.real_paths, [_to_repository(repository) for repository in locations.repositories])


def _to_repository(repository: messages.Repository) -> Repository:
    return Repository(
        root=repository.root,
        branch=repository.branch,
        commit=repository.commit,
        remotes=repository.remotes,
        refs=repository.refs,
    )


def to_undo_report(report: undo_messages.UndoReport) -> UndoReport:
    return UndoReport(
        restored=Paths(*report.restored),
        removed=Paths(*report.removed),
        left_alone=Paths(*report.left_alone),
        lost=Paths(*report.lost),
        histories=Paths(*report.histories),
        uncovered=Paths(*report.uncovered),
        is_doubtful=report.is_doubtful,
        set_aside_in=report.set_aside_in,
        problem=report.problem,
    )


def to_sender(sender: hold_messages.Sender) -> Sender:
    return Sender(sender.command, parse_task_name(sender.task), parse_action_name(sender.action))
