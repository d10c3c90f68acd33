"""Puzzle certificates, in X.509. The modulus is the subject's key, and an extension has the rest."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509 import verification

from passgate.errors import UserError
from passgate.inputs import read_text
from passgate.keyfiles import PARSE_ERRORS, common_name, key_usage
from passgate.lan.timelock import durations
from passgate.lan.timelock.puzzle import PublicKey

SigningKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

# Under the arc of UUIDs, which needs no registry.
PUZZLE_OID = x509.ObjectIdentifier("2.25.158226221001140708156602101099926059279")
MAX_PEM_BYTES = 1 << 16
_VERSION = 1
_AUTHORITY_LIFE = timedelta(days=3650)
_CLOCK_SLACK = timedelta(days=1)


@asn1.sequence
class _Puzzle:
    version: int
    squarings: int
    credit: int
    remainder: int


def make_authority(name: str) -> tuple[SigningKey, x509.Certificate]:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = _name(name)
    builder = (
        _builder(subject, subject, key.public_key(), _AUTHORITY_LIFE)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(key_usage(authority=True), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    return key, builder.sign(key, hashes.SHA256())


def issue(key: PublicKey, authority: x509.Certificate, signer: SigningKey, days: int) -> x509.Certificate:
    puzzle = _Puzzle(version=_VERSION, squarings=key.squarings, credit=key.credit, remainder=key.remainder)
    # No private key is ever made for this exponent, and the stated usage keeps other programs from using it.
    carrier = rsa.RSAPublicNumbers(65537, key.modulus).public_key()
    subject = _name(f"Time-lock puzzle of {durations.describe(key.credit)}")
    return (
        _builder(authority.subject, subject, carrier, timedelta(days=days))
        .add_extension(x509.UnrecognizedExtension(PUZZLE_OID, asn1.encode_der(puzzle)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([PUZZLE_OID]), critical=True)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
        .sign(signer, hashes.SHA256())
    )


def read_certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(read_text(path, MAX_PEM_BYTES).encode())
    except PARSE_ERRORS:
        raise UserError(f"{path}: is not a certificate in PEM") from None


def read_key(path: Path, authorities: Path | None = None) -> PublicKey:
    """Any certificates after the first lead to one of the `authorities`. Without those, none is checked."""
    certificate, *intermediates = read_certificates(path)
    try:
        carrier = certificate.public_key()
        extension = certificate.extensions.get_extension_for_oid(PUZZLE_OID)
        puzzle = asn1.decode_der(_Puzzle, extension.value.public_bytes())
        if puzzle.version != _VERSION:
            raise UserError(f"{path}: has version {puzzle.version}; this Passgate reads {_VERSION}")
        if not isinstance(carrier, rsa.RSAPublicKey):
            raise ValueError("it has no modulus")
        key = PublicKey(carrier.public_numbers().n, puzzle.squarings, puzzle.remainder, puzzle.credit)
    except x509.ExtensionNotFound:
        raise UserError(f"{path}: is a certificate, but not of a time-lock puzzle") from None
    except PARSE_ERRORS as error:
        raise UserError(f"{path}: damaged certificate ({str(error).partition(chr(10))[0]})") from None
    if authorities:
        _check(path, certificate, intermediates, authorities)
    return key


def _check(
    path: Path, certificate: x509.Certificate, intermediates: list[x509.Certificate], authorities: Path
) -> None:
    if certificate.not_valid_after_utc < datetime.now(UTC):
        raise UserError(f"{path}: expired on {certificate.not_valid_after_utc:%Y-%m-%d}")
    policy = verification.PolicyBuilder().store(verification.Store(read_certificates(authorities)))
    policy = policy.extension_policies(
        ca_policy=verification.ExtensionPolicy.webpki_defaults_ca(),
        ee_policy=verification.ExtensionPolicy.permit_all(),
    )
    try:
        policy.build_client_verifier().verify(certificate, intermediates)
    except (verification.VerificationError, *PARSE_ERRORS) as error:
        raise UserError(f"{path}: is not vouched for by {authorities}: {error}") from None


def _name(text: str) -> x509.Name:
    if not 1 <= len(text.encode(errors="replace")) <= 64 or not text.isprintable():
        raise UserError("a name must be printable, and have 1 to 64 bytes")
    return common_name(text)


def _builder(
    issuer: x509.Name, subject: x509.Name, key: ec.EllipticCurvePublicKey | rsa.RSAPublicKey, life: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer, subject, key, x509.random_serial_number(), now - _CLOCK_SLACK, now + life
    )
