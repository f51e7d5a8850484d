"""The certificate authorities that the bot trusts, as one file for the programs that it starts."""

import ssl
from contextlib import suppress
from functools import cache
from pathlib import Path

import certifi
import pem


def trusted_certificates() -> bytes:
    """Returns the system's certificates beside those of SSL_CERT_FILE, which may hold only the company's own."""
    paths = ssl.get_default_verify_paths()
    return _bundle(paths.cafile or certifi.where(), paths.capath)


@cache
def _bundle(file: str, folder: str | None) -> bytes:
    """Takes certificates and nothing else, since a PEM file can hold a private key too."""
    blocks = pem.parse_file(file)
    for path in sorted(Path(folder).glob("????????.[0-9]")) if folder else ():  # OpenSSL reads only such names.
        with suppress(OSError):
            blocks += pem.parse_file(path)
    certificates = [block.as_bytes().rstrip() + b"\n" for block in blocks if isinstance(block, pem.Certificate)]
    return b"".join(dict.fromkeys(certificates))
