"""Has the programs that shellhand starts on a team's own host trust the proxy, without touching the host's store."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .state import State
from .wire import ChannelSetup


def variables_for(state: State, setup: ChannelSetup) -> dict[str, str]:
    if not setup.authority:
        return {}
    path = state.place("certificates.pem")
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(_trusted_by_host() + b"\n" + setup.authority.encode())
    draft.replace(path)
    return dict.fromkeys(setup.trust_variables, str(path))


def _trusted_by_host() -> bytes:
    import ssl  # This would slow the start of every other connection.

    paths = ssl.get_default_verify_paths()
    files = [Path(paths.cafile)] if paths.cafile else Path(paths.openssl_capath).glob("????????.[0-9]")
    certificates = []
    for file in files:
        with suppress(OSError):
            certificates.append(file.read_bytes())
    return b"\n".join(certificates)
