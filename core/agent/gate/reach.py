"""Says where an action writes, and which of its risks go no further than a sandbox that shellhand made."""

import glob
from collections.abc import Sequence

from core.ports.undo import Reach
from core.risk.judge import Judgement
from core.risk.verdict import Finding, Sweep

_MAX_PLACES = 200


def reach_of(judgement: Judgement, concerns: Sequence[Finding] = ()) -> Reach:
    """The sandbox is asked about the sweeps of these `concerns`."""
    targets = [loss.target for loss in judgement.losses if loss.target]
    # The judge has filled in the variables and wildcards of the targets, but not those of the changed files.
    patterns = [glob.escape(path) for path in judgement.changed if "$" not in path and not glob.has_magic(path)]
    patterns += [pattern for target in targets for pattern in (target.pattern, target.moves_to) if pattern]
    patterns += [sweep.pattern for finding in judgement.findings for sweep in finding.sweeps]
    sweeps = [sweep for finding in concerns for sweep in finding.sweeps]
    if sweeps:  # What is moved may land in a sweep.
        sweeps += [Sweep(target.pattern) for target in targets if target.moves_to]
    folders = [folder for folder in judgement.folders if "$" not in folder]
    return Reach(folders[:_MAX_PLACES], list(dict.fromkeys(patterns))[:_MAX_PLACES], sweeps)


def beyond_the_sandbox(concerns: Sequence[Finding], can_undo_sweeps: bool) -> list[Finding]:
    return [each for each in concerns if not (each.stays_inside or (each.sweeps and can_undo_sweeps))]


def is_lasting(judgement: Judgement) -> bool:
    return any(finding.risk == "risky" and not finding.sweeps for finding in judgement.findings)
