"""Reads and judges AS certificates (docs/piskes-formats.md, "Certificates")."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Literal, Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from passgate.dataplane.tables import Prefix
from passgate.errors import UserError
from passgate.inputs import read_bytes
from passgate.keyfiles import PARSE_ERRORS
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.requests import Endpoint
from passgate.wire.piskes.resources import ADDRESSES_OID, NUMBERS_OID, Resources

MAX_FILE_BYTES = 256 * 1024
MAX_PREFIXES = 65_536  # a range of addresses counts as the prefixes that make it up
MAX_SERVERS = 16
SCHEME = "piskes://"

NUMBERS, ADDRESSES = x509.ObjectIdentifier(NUMBERS_OID), x509.ObjectIdentifier(ADDRESSES_OID)
_UNDERSTOOD = {
    NUMBERS,
    ADDRESSES,
    x509.BasicConstraints.oid,
    x509.KeyUsage.oid,
    x509.SubjectAlternativeName.oid,
}

Fault = Literal["malformed", "untrusted", "overclaiming"]


class CertificateError(UserError):
    def __init__(self, path: Path | str, fault: Fault, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.fault = fault


@dataclass(frozen=True, slots=True)
class AsCertificate:
    """One that a trusted CA has signed. Whether it is in force is for its user to check, at each use."""

    asn: int
    public: bytes  # Ed25519
    resources: Resources
    prefixes: tuple[Prefix, ...]  # the same addresses, worked out once for every table of origins
    servers: tuple[Endpoint, ...]
    validity: Epoch  # cut down to the CA's

    def lapse(self, now: float) -> str | None:
        """Why it is not in force."""
        if self.validity.covers(now):
            return None
        begin, end = self.validity
        words = f"expired on {date_text(end)}" if now >= end else f"is not valid until {date_text(begin)}"
        return f"the certificate of AS {self.asn} {words}"


@dataclass(frozen=True, slots=True)
class Anchor:
    certificate: x509.Certificate
    resources: Resources


@dataclass(frozen=True, slots=True)
class Trust:
    """The CAs that sign AS certificates. Each may speak only for the resources in its own."""

    anchors: tuple[Anchor, ...]

    @classmethod
    def load(cls, path: Path) -> Self:
        text = read_bytes(path, MAX_FILE_BYTES)
        try:
            certificates = x509.load_pem_x509_certificates(text)
            if not all(map(_is_ca, certificates)):
                raise ValueError("it holds a certificate that is not a CA's")
            return cls(tuple(Anchor(it, _resources(it)) for it in certificates))
        except PARSE_ERRORS as error:
            raise UserError(f"{path}: is no list of CAs' certificates: {_cause(error)}") from None

    def read(self, path: Path) -> AsCertificate:
        """Raises CertificateError, or UserError if the file cannot be read."""
        return self.judge(read_bytes(path, MAX_FILE_BYTES), path)

    def judge(self, text: bytes, path: Path | str) -> AsCertificate:
        """Raises CertificateError, in which `path` names the PEM text."""
        try:
            certificate = x509.load_pem_x509_certificate(text)
            signers = [it for it in self.anchors if _signed(certificate, it.certificate)]
            if not signers:
                raise CertificateError(path, "untrusted", "no trusted CA has signed this certificate")
            # A CA that has renewed its own certificate may be listed twice.
            anchor = max(signers, key=lambda it: _validity(it.certificate).end)
            found = _interpret(certificate, _validity(anchor.certificate))
        except PARSE_ERRORS as error:
            raise CertificateError(path, "malformed", f"is no AS certificate: {_cause(error)}") from None
        if not found.resources.within(anchor.resources):
            raise CertificateError(path, "overclaiming", "claims resources that its CA does not have")
        for server in found.servers:
            if not found.resources.has(server.address):
                raise CertificateError(
                    path, "overclaiming", f"its key server {server} is outside its prefixes"
                )
        return found


def date_text(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _cause(error: Exception) -> str:
    """The library's own messages run to several lines."""
    return str(error) if type(error) is ValueError and str(error).startswith("it") else "it cannot be parsed"


def _signed(certificate: x509.Certificate, by: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(by)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _is_ca(certificate: x509.Certificate) -> bool:
    return any(isinstance(it.value, x509.BasicConstraints) and it.value.ca for it in certificate.extensions)


def _validity(certificate: x509.Certificate) -> Epoch:
    return Epoch(
        int(certificate.not_valid_before_utc.timestamp()), int(certificate.not_valid_after_utc.timestamp())
    )


def _resources(certificate: x509.Certificate) -> Resources:
    values = {it.oid: it.value for it in certificate.extensions}
    numbers, addresses = values.get(NUMBERS), values.get(ADDRESSES)
    if numbers is None or addresses is None:
        raise ValueError("it lacks RFC 3779's AS numbers or addresses")
    return Resources.decode(numbers.public_bytes(), addresses.public_bytes())


def _interpret(certificate: x509.Certificate, limit: Epoch) -> AsCertificate:
    key = certificate.public_key()
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError("its key is not Ed25519")
    if _is_ca(certificate):
        raise ValueError("it is a CA's")
    for extension in certificate.extensions:
        if extension.critical and extension.oid not in _UNDERSTOOD:
            raise ValueError(f"its critical extension {extension.oid.dotted_string} is unknown")
    resources = _resources(certificate)
    asn = resources.numbers[0][0] if resources.numbers else 0
    if not asn or resources.numbers != ((asn, asn),):
        raise ValueError("it must hold exactly one AS number, which is not 0")
    servers = tuple(
        Endpoint.parse(uri.removeprefix(SCHEME))
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier)
        if uri.startswith(SCHEME)
    )
    if not 0 < len(servers) <= MAX_SERVERS:
        raise ValueError(f"it must name 1 to {MAX_SERVERS} key servers, as {SCHEME}ADDRESS:PORT")
    own = _validity(certificate)
    validity = Epoch(max(own.begin, limit.begin), min(own.end, limit.end))
    networks = islice(resources.prefixes(), MAX_PREFIXES + 1)
    prefixes = tuple(Prefix(it.network_address.packed + bytes([it.prefixlen])) for it in networks)
    if len(prefixes) > MAX_PREFIXES:
        raise ValueError(f"it has more than the limit of {MAX_PREFIXES} prefixes")
    return AsCertificate(asn, key.public_bytes_raw(), resources, prefixes, servers, validity)
