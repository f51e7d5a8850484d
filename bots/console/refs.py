"""Tells this console's threads from those of other consoles."""

import os
import secrets

from core.values import Thread

_NONCE = secrets.token_hex(2)  # A console that died may have had this process's id.


def own_ref_prefix() -> str:
    """The refs of a console's threads begin with the id of its process."""
    return f"{os.getpid()}-{_NONCE}-"


def is_own(thread: Thread) -> bool:
    return thread.ref.startswith(own_ref_prefix())
