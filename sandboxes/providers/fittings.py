"""The files and variables that go into each sandbox that shellhand makes."""

import re
import ssl
from pathlib import Path

import asyncssh
import certifi

from sandboxes.guest import guest_file

PROXY_PORT = 3128
_CERTIFICATES = "/run/shellhand/certificates.pem"
VARIABLES = {
    "LANG": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{PROXY_PORT}"),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1"),
    "NODE_OPTIONS": "--require=/run/shellhand/fetch.cjs",
    "NODE_USE_ENV_PROXY": "1",
    # The host's trusted certificates, for networks that inspect TLS.
    **dict.fromkeys(("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"), _CERTIFICATES),
    **dict.fromkeys(("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"), _CERTIFICATES),
}


def fittings(host_key: asyncssh.SSHKey, client_key: asyncssh.SSHKey) -> dict[str, bytes]:
    """What goes in /run/shellhand."""
    return {
        "fetch.cjs": guest_file("fetch.cjs"),
        "sshd_config": guest_file("sshd_config"),
        "host_key": host_key.export_private_key(),
        "authorized_keys": client_key.export_public_key(),
        "certificates.pem": _certificates(),
    }


def _certificates() -> bytes:
    """And nothing else: a PEM file can hold a private key too."""
    bundle = Path(ssl.get_default_verify_paths().cafile or certifi.where())
    pattern = rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----"
    return b"\n".join(re.findall(pattern, bundle.read_bytes(), re.S)) + b"\n"
