"""The files and variables that go into each sandbox that shellhand makes."""

import ssl

import asyncssh
import certifi
import pem

from sandboxes.guest import guest_file

PROXY_PORT = 3128
_CERTIFICATES = "/run/shellhand/certificates.pem"
GUEST_VARIABLES = {
    "LANG": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{PROXY_PORT}"),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1"),
    "NODE_OPTIONS": "--require=/run/shellhand/fetch.cjs",
    "NODE_USE_ENV_PROXY": "1",
    # Programs trust the host's certificates, so that they work on a network that inspects TLS.
    **dict.fromkeys(("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"), _CERTIFICATES),
    **dict.fromkeys(("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"), _CERTIFICATES),
}


def guest_files(host_key: asyncssh.SSHKey, client_key: asyncssh.SSHKey) -> dict[str, bytes]:
    """Returns the files that go in /run/shellhand, by name."""
    return {
        "fetch.cjs": guest_file("fetch.cjs"),
        "sshd_config": guest_file("sshd_config"),
        "host_key": host_key.export_private_key(),
        "authorized_keys": client_key.export_public_key(),
        "certificates.pem": _trusted_certificates(),
    }


def _trusted_certificates() -> bytes:
    """Returns the certificates in the host's bundle and nothing else, since a PEM file can hold a private key too."""
    blocks = pem.parse_file(ssl.get_default_verify_paths().cafile or certifi.where())
    return b"".join(block.as_bytes().rstrip() + b"\n" for block in blocks if isinstance(block, pem.Certificate))
