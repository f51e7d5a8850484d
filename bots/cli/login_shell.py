"""shellhand as an account's login shell."""

import os
import re
from pathlib import Path

from core.errors import SettingsError

# What scp, sftp, rsync and git ask a login shell to run.
_TRANSFER = re.compile(
    r"scp( -\w+)* -[tf] |rsync --server |git-(upload|receive)-(pack|archive) |(\S*/sftp-server|internal-sftp)( |$)"
)


def is_login_shell() -> bool:
    return Path(os.environ.get("SHELL", "")).name == "shellhand"


def refuse_transfers(question: str) -> None:
    if _TRANSFER.match(question):
        raise SettingsError('This account answers questions, and moves no files. Try: ssh HOST "What is in /tmp?"')
