"""The files and variables that go into each sandbox that shellhand makes."""

import os
from collections.abc import Sequence

import asyncssh

from core.settings.network import OWN_HOSTS, PROXY_PORT
from sandboxes.guest import guest_file
from sandboxes.network.certificates import trusted_certificates
from sandboxes.network.credentials.vault import Vault

CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE", "DENO_CERT"),
)
_CERTIFICATES = "/run/shellhand/certificates.pem"


def proxy_variables(address: str, direct_hosts: Sequence[str]) -> dict[str, str]:
    return {
        **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), f"http://{address}"),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(direct_hosts)),
        "NODE_USE_ENV_PROXY": "1",
    }


GUEST_VARIABLES = {
    "LANG": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    **proxy_variables(f"127.0.0.1:{PROXY_PORT}", OWN_HOSTS),
    "NODE_OPTIONS": "--require=/run/shellhand/fetch.cjs",
    # Programs trust the host's certificates, so that they work on a network that inspects TLS.
    **dict.fromkeys(CERTIFICATE_VARIABLES, _CERTIFICATES),
    "APT_CONFIG": "/run/shellhand/apt.conf",
    "SYSTEM_WGETRC": "/run/shellhand/wgetrc",
}


def guest_files(host_key: asyncssh.SSHKey, client_key: asyncssh.SSHKey) -> dict[str, bytes]:
    """Returns the files that go in /run/shellhand, by name."""
    return {
        "fetch.cjs": guest_file("fetch.cjs"),
        "sshd_config": guest_file("sshd_config"),
        "host_key": host_key.export_private_key(),
        "authorized_keys": client_key.export_public_key(),
        "profile.sh": _profile(),
        "missing_programs.sh": guest_file("missing_programs.sh"),
        "missing_programs.txt": guest_file("missing_programs.txt"),
    }


def _profile() -> bytes:
    """`su -` drops all variables, and a program that lacks these has no network."""
    return "".join(f'export {name}="${{{name}-{value}}}"\n' for name, value in GUEST_VARIABLES.items()).encode()


def trust_files(vault: Vault) -> dict[str, bytes]:
    """Returns the files in /run/shellhand that make programs trust what the bot trusts, by name.

    The sandbox's own CA is there before it has any credential, since a running program does not read these again.
    """
    files = {"certificates.pem": trusted_certificates() + vault.authority.certificate, "apt.conf": b"", "wgetrc": b""}
    # Otherwise these two keep to the image's own store, to which a team may have added.
    if os.environ.get("SSL_CERT_FILE") or vault.tables:
        files["apt.conf"] = f'Acquire::https::CaInfo "{_CERTIFICATES}";\n'.encode()
        files["wgetrc"] = f"ca_certificate = {_CERTIFICATES}\n".encode()
    return files
