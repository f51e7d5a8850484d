"""Runs in a container through the engine's exec, and becomes an sshd on stdin and stdout.

The bot first sends a line with a size, and then that many bytes of JSON with sshd's files and variables.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from contextlib import suppress

_FOLDER = "/run/shellhand"
_SSHD = ["/usr/sbin/sshd", "-i", "-e", "-f", f"{_FOLDER}/sshd_config"]


def main() -> None:
    setup = json.loads(_read_exactly(_read_size()))
    files = setup["files"]
    files["sshd_config"] += _set_env_line({**_image_variables(), **setup["variables"]})
    for folder in ("/run/sshd", _FOLDER):
        os.makedirs(folder, exist_ok=True)
    for name, content in files.items():
        _write_atomically(name, content)
    with suppress(OSError):  # It is there already, or the image has no place for it.
        os.symlink(f"{_FOLDER}/profile.sh", "/etc/profile.d/shellhand.sh")
    os.execv(_SSHD[0], _SSHD)


def _read_size() -> int:
    line = b""
    while not line.endswith(b"\n"):
        line += _read_exactly(1)
    return int(line)


def _read_exactly(size: int) -> bytes:
    """Reads from stdin with no buffer, since whatever follows is for sshd."""
    data = b""
    while len(data) < size:
        piece = os.read(0, size - len(data))
        if not piece:
            sys.exit(1)
        data += piece
    return data


def _image_variables() -> dict[str, str]:
    """Returns the image's own variables, which sshd would otherwise drop."""
    return {
        name: value for name, value in os.environ.items() if value.isprintable() and not name.startswith("KUBERNETES_")
    }


def _set_env_line(variables: dict[str, str]) -> str:
    quoted = [json.dumps(f"{name}={value}", ensure_ascii=False) for name, value in variables.items()]
    return f"SetEnv {' '.join(quoted)}\n"


def _write_atomically(name: str, content: str) -> None:
    descriptor, draft = tempfile.mkstemp(dir=_FOLDER)
    os.fchmod(descriptor, 0o600 if name == "host_key" else 0o644)  # Programs of other users read the rest too.
    with open(descriptor, "wb") as file:
        file.write(content.encode())
    os.replace(draft, f"{_FOLDER}/{name}")


if __name__ == "__main__":
    main()
