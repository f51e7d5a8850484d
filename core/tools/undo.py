"""The action behind `!undo`. The model does not have this tool."""

import posixpath
from collections import Counter

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId, Sandbox, TaskId
from core.ports.undo import Paths, UndoReport
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.text.cutting import one_line
from core.text.escapes import escape_controls
from core.text.wording import count
from core.tools.base import Action, ToolContext, Traits

_MAX_NAMED_IN_A_FOLDER = 10
_IN_DOUBT = "another task or a person was at work at the same time, so some of these changes may be theirs"


class Undo(Action):
    """Put back the files that a task has changed."""

    name = "undo"
    traits = Traits(ToolLook(card_question="Undo these changes?", output_lines=40), can_be_joined=False)

    task: TaskId
    lasting_actions: list[str]

    @property
    def input(self) -> str:
        return "!undo"

    @property
    def submission(self) -> Submission:
        return Submission(self.input, finding=Finding("write", "it puts back what a task changed", (self.input,)))

    async def submission_in(self, sandbox: Sandbox) -> Submission:
        plan = await sandbox.undo(self.task, by=None)
        if not plan.is_doubtful or not (plan.restored.total or plan.removed.total):
            return self.submission
        # The list is a part of the text, so that an approval covers no other files.
        lines = [self.input, *_section("Would restore", plan.restored), *_section("Would remove", plan.removed)]
        return Submission("\n".join(lines), finding=Finding("risky", _IN_DOUBT, (self.input,)), always_asks=True)

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        report = await context.sandbox.undo(self.task, by=action.task)
        lasting = [one_line(command, 200) for command in dict.fromkeys(self.lasting_actions)]
        lines = [
            *_section("Restored", _by_folder(report.restored)),
            *_section("Removed, since the task made them", _by_folder(report.removed)),
            *_section("Left alone, since they may hold more than the task's work", report.left_alone),
            *_section("Not restored, for want of a copy or the right to write", report.lost),
            *_section("Not covered (past 100,000 files or 500 MB, or unreadable)", report.uncovered),
            *_section("Commits and history stay as they are in", report.histories),
            *_section("Can't be taken back", Paths(lasting, len(lasting))),
        ]
        if report.set_aside_in:
            lines.append(f"The task's versions are kept for a week in {report.set_aside_in}")
        return ActionEnded(action=action.seq, ok=not report.problem, output="\n".join(lines), status=_status(report))


def _status(report: UndoReport) -> str:
    if report.problem:
        return f"Restored nothing: {report.problem}"
    counts = {"removed": report.removed, "left alone": report.left_alone, "could not restore": report.lost}
    others = [f", {what} {paths.total:,}" for what, paths in counts.items() if paths.total]
    outcome = f"Restored {count(report.restored.total, 'file')}{''.join(others)}"
    return f"{outcome}. Installed packages and running programs stay as they are"


def _by_folder(paths: Paths) -> Paths:
    """A folder full of cache files must not bury the one file that people look for."""
    folders = Counter(map(posixpath.dirname, paths.first))
    lines = []
    for path in paths.first:
        folder = posixpath.dirname(path)
        lines.append(f"{folder}/ ({folders[folder]} files)" if folders[folder] > _MAX_NAMED_IN_A_FOLDER else path)
    lines = list(dict.fromkeys(lines))
    return Paths(lines, len(lines) + paths.total - len(paths.first))


def _section(title: str, paths: Paths) -> list[str]:
    if not paths.total:
        return []
    lines = [f"{title}:", *("  " + escape_controls(path).replace("\n", "\\n") for path in paths.first)]
    if paths.total > len(paths.first):
        lines.append(f"  and {paths.total - len(paths.first):,} more")
    return lines
