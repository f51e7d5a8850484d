"""shellhand can be an account's login shell, which answers questions and moves no files."""

import os
import re
from pathlib import Path

from core.errors import SettingsError

# scp, sftp, rsync and git ask a login shell to run these commands.
_TRANSFER_COMMAND = re.compile(
    r"scp( -\w+)* -[tf] |rsync --server |git-(upload|receive)-(pack|archive) |(\S*/sftp-server|internal-sftp)( |$)"
)


def is_login_shell() -> bool:
    return Path(os.environ.get("SHELL", "")).name == "shellhand"


def refuse_transfers(question: str) -> None:
    if _TRANSFER_COMMAND.match(question):
        raise SettingsError('This account answers questions, and moves no files. Try: ssh HOST "What is in /tmp?"')
