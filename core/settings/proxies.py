"""The company's proxy and certificate authority, from the variables that any program follows.

aiohttp reads SSL_CERT_FILE when it is imported, so this module must not import it.
"""

import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL

from core.errors import SettingsError
from core.settings.env_file import ENV_FILE, read_env_file
from core.settings.urls import parse_url

PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY")
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


def proxy_for(url: str | URL) -> str | None:
    """Returns the URL of the proxy that leads to this URL, with its password, or None for a direct connection."""
    return _unless_socks(proxy_for_model(url))


def proxy_for_model(url: str | URL) -> str | None:
    """Works like `proxy_for`, but may return a SOCKS proxy, which only the model's client can use."""
    target = URL(url)
    return _first_proxy(target, "HTTPS_PROXY" if target.scheme in ("https", "wss") else "HTTP_PROXY", "ALL_PROXY")


def proxy_for_outside(url: str | URL) -> str | None:
    """Works like `proxy_for`, but HTTPS_PROXY stands in for a missing HTTP_PROXY. Debian's mirrors use plain HTTP."""
    return proxy_for(url) or _unless_socks(_first_proxy(URL(url), "HTTPS_PROXY"))


def proxy_passwords() -> set[str]:
    """Returns each proxy's password, both as it is and as a URL spells it."""
    proxies = filter(None, (_parse_proxy(_read(name)) for name in PROXY_VARIABLES))
    return {password for proxy in proxies for password in (proxy.password, proxy.raw_password) if password}


def export_network_variables() -> None:
    """Puts the variables of `.env` where libraries and child programs look, in the spelling that they all take."""
    saved: Mapping[str, str] = {}
    with suppress(SettingsError):  # Loading the settings reports it, and some commands need none.
        saved = read_env_file(ENV_FILE)
    for name in PROXY_VARIABLES:
        if text := _read(name) or saved.get(name):
            os.environ[name] = os.environ[name.lower()] = str(_parse_proxy(text) or text)
    if text := _read("NO_PROXY") or saved.get("NO_PROXY"):
        os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(_entries(text))
    for name in _CERTIFICATE_VARIABLES:
        if path := os.environ.get(name, "").strip() or saved.get(name):
            os.environ[name] = os.path.abspath(os.path.expanduser(path))


def check_network_variables() -> None:
    """Libraries pass over a value that they can't use, and then fail for what seems another reason."""
    for name in PROXY_VARIABLES:
        text = _read(name)
        if text and not _parse_proxy(text):
            raise SettingsError(
                f"{name} should be an HTTP proxy's address, such as http://proxy.example.com:3128 or "
                "http://USER:PASSWORD@proxy.example.com:3128. In a password, write # as %23, / as %2F and ? as %3F."
            )
    if path := os.environ.get("SSL_CERT_FILE"):
        _check_certificates(path)


def _check_certificates(path: str) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise SettingsError(
            f"SSL_CERT_FILE names {path}, which is not a file of PEM certificates in plain ASCII. "
            "`openssl x509 -in FILE -out ca.pem` converts a .cer or .der file."
        ) from None
    except OSError as error:
        raise SettingsError(f"SSL_CERT_FILE names {path}, which can't be read: {error.strerror}.") from None


def _first_proxy(target: URL, *names: str) -> str | None:
    text = next(filter(None, map(_read, names)), None)
    if not text or any(_is_exempt(target, entry) for entry in _entries(_read("NO_PROXY"))):
        return None
    proxy = _parse_proxy(text)
    return str(proxy) if proxy else None


def _unless_socks(proxy: str | None) -> str | None:
    return None if proxy and proxy.startswith("socks") else proxy


def _read(name: str) -> str:
    """The name in lower case wins, as it does for curl and Python."""
    return os.environ.get(name.lower(), "").strip() or os.environ.get(name, "").strip()


def _parse_proxy(text: str) -> URL | None:
    url = parse_url(text if "://" in text else f"http://{text}", "http", "https", "socks5", "socks5h")
    if not url or url.raw_path_qs != "/" or url.fragment or not re.fullmatch(r"[\w.:-]+", url.raw_host or ""):
        return None
    return url


def _entries(no_proxy: str) -> list[str]:
    return re.findall(r"[^\s,;]+", no_proxy.lower())


def _is_exempt(target: URL, entry: str) -> bool:
    """An entry of NO_PROXY is `*`, an address, a range, or a domain with all below it. It may have a scheme or port."""
    host = (target.raw_host or "").lower().removesuffix(".")
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    scheme, _, address = entry.rpartition("://")
    if scheme not in ("", "all", target.scheme):
        return False
    listed = parse_url("all://" + address.lstrip("*."), "all")
    if not listed or not listed.raw_host:
        return entry == "*"
    return f".{host}".endswith("." + listed.raw_host.removesuffix(".")) and listed.port in (None, target.port)
