"""The certificate authorities that the bot trusts, for itself and for the programs that it starts."""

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


def client_context() -> ssl.SSLContext:
    """Returns the context with which the bot checks a server."""
    return _context_for(ssl.get_default_verify_paths())


@cache
def _context_for(_paths: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    return ssl.create_default_context()


@cache
def _bundle(file: str, folder: str | None) -> bytes:
    """Takes certificates and nothing else, since a PEM file can hold a private key too."""
    blocks = _read_blocks(Path(file))
    for path in sorted(Path(folder).glob("????????.[0-9]")) if folder else ():  # OpenSSL reads only such names.
        with suppress(OSError):
            blocks += _read_blocks(path)
    certificates = [block.as_bytes() for block in blocks if isinstance(block, pem.Certificate)]
    return b"".join(dict.fromkeys(certificates))


def _read_blocks(path: Path) -> list[pem.AbstractPEMObject]:
    """OpenSSL takes spaces at the ends of lines, whereas pem would miss the whole block."""
    return pem.parse(b"".join(line.strip() + b"\n" for line in path.read_bytes().splitlines()))
