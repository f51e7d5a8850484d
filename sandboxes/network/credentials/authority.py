"""A sandbox's own certificate authority, with which the proxy stands in for the hosts of credentials."""

import ipaddress
import os
import ssl
from datetime import UTC, datetime, timedelta
from functools import cached_property
from tempfile import NamedTemporaryFile

from cachetools import TTLCache
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from core.settings.network import OWN_HOSTS, is_own_host

_KEY_BYTES = 31  # Any number of this size is a key on the curve.
_CA_SINCE = datetime(2025, 1, 1, tzinfo=UTC)
_CA_UNTIL = datetime(2125, 1, 1, tzinfo=UTC)
_LEAF_LIFETIME = timedelta(days=30)  # It reaches as far into the past, since a host's clock may be wrong.
_CONTEXT_SECONDS = 24 * 3600
_ONLY_SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True,
    crl_sign=True,
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


class Authority:
    """It follows from its seed alone, so every process of the bot has the same one, also after a restart."""

    def __init__(self, seed: bytes) -> None:
        self._key = ec.derive_private_key(1 + int.from_bytes(seed[:_KEY_BYTES]), ec.SECP256R1())
        self._key_id = x509.SubjectKeyIdentifier.from_public_key(self._key.public_key())
        self._name = _name(f"shellhand sandbox {self._key_id.digest[:4].hex()}")
        self._contexts: TTLCache[str, ssl.SSLContext] = TTLCache(64, _CONTEXT_SECONDS)

    @cached_property
    def certificate(self) -> bytes:
        """Python 3.13 refuses a CA that lacks any of these extensions."""
        builder = (
            x509.CertificateBuilder(self._name, self._name, self._key.public_key(), serial_number=1)
            .not_valid_before(_CA_SINCE)
            .not_valid_after(_CA_UNTIL)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_ONLY_SIGNS_CERTIFICATES, critical=True)
            .add_extension(self._key_id, critical=False)
        )
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)

    def server_context(self, host: str) -> ssl.SSLContext:
        context = self._contexts.get(host) or self._new_context(host)
        return self._contexts.setdefault(host, context)

    def _new_context(self, host: str) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        password = os.urandom(32)  # Python takes a key only from a file.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        with NamedTemporaryFile(buffering=0) as file:
            file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password)))
            file.write(self._certify(host, key.public_key()))
            context.load_cert_chain(file.name, password=password)
        return context

    def _certify(self, host: str, key: ec.EllipticCurvePublicKey) -> bytes:
        now = datetime.now(UTC)
        names = OWN_HOSTS if is_own_host(host) else (host,)
        builder = (
            x509.CertificateBuilder(self._name, _name("shellhand proxy"), key, x509.random_serial_number())
            .not_valid_before(now - _LEAF_LIFETIME)
            .not_valid_after(now + _LEAF_LIFETIME)
            .add_extension(x509.SubjectAlternativeName(map(_alternative_name, names)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(self._key_id), critical=False)
        )
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
