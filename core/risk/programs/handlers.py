"""Lists the programs that `rules.txt` can't describe, because their arguments are code or a language of their own."""

from collections.abc import Callable

from core.risk.invocation import Invocation
from core.risk.languages import DATABASE_CLIENTS, INTERPRETERS, SHELLS
from core.risk.programs import bulk, filters, interpreters, removal, shells
from core.risk.walk import Walk

HANDLERS: dict[str, Callable[[Walk, Invocation], None]] = {
    **dict.fromkeys(SHELLS, shells.judge_shell),
    **dict.fromkeys(("source", "."), shells.judge_source),
    **dict.fromkeys(("cd", "pushd"), shells.judge_cd),
    "eval": shells.judge_eval,
    "trap": shells.judge_trap,
    "alias": shells.judge_alias,
    **dict.fromkeys(INTERPRETERS, interpreters.judge_interpreter),
    **dict.fromkeys(DATABASE_CLIENTS, interpreters.judge_database_client),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), filters.judge_awk),
    "sed": filters.judge_sed,
    "find": bulk.judge_find,
    **dict.fromkeys(("fd", "fdfind"), bulk.judge_fd),
    **dict.fromkeys(("xargs", "parallel"), bulk.judge_xargs),
    "rm": removal.judge_rm,
    "kill": removal.judge_kill,
}
