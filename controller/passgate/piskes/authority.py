"""A small certificate authority for labs, in the place of the RPKI."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from ipaddress import ip_network
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from passgate import keyfolders
from passgate.errors import UserError
from passgate.files import make_private_directory, write_atomically
from passgate.inputs import exists
from passgate.keyfiles import common_name, key_usage, pem_of, read_ed25519_key
from passgate.piskes.certificates import (
    ADDRESSES,
    MAX_FILE_BYTES,
    MAX_SERVERS,
    NUMBERS,
    SCHEME,
    Anchor,
    AsCertificate,
    Trust,
)
from passgate.piskes.credentials import (
    CERTIFICATE_FILE,
    KEY_FILE,
    SECRET_FILE,
    TRUST_FILE,
    read_master_secret,
)
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.hierarchy import MasterSecret
from passgate.wire.piskes.requests import Endpoint
from passgate.wire.piskes.resources import Network, Resources, Span

CA_KEY_FILE = "ca.key"
REPOSITORY = "repository"
CA_DAYS = 3650
AS_DAYS = 365
ALL_NUMBERS = ((1, 2**32 - 1),)
ALL_ADDRESSES = (ip_network("0.0.0.0/0"), ip_network("::/0"))

_BACKDATED_SECONDS = 3600  # so that a clock which is behind ours accepts a new certificate


def for_days(days: float) -> Epoch:
    now = time.time()
    return Epoch(int(now - _BACKDATED_SECONDS), int(now + days * 24 * 3600))


def create_ca(
    directory: Path,
    numbers: Iterable[Span] = ALL_NUMBERS,
    prefixes: Iterable[Network] = ALL_ADDRESSES,
    validity: Epoch | None = None,
) -> None:
    """Writes ca.key, ca.pem and an empty repository. Replaces no CA."""
    key = Ed25519PrivateKey.generate()
    name = common_name(f"PISKES CA {key.public_key().public_bytes_raw()[:8].hex()}")
    builder = _builder(name, name, key, key, Resources.of(numbers, prefixes), validity or for_days(CA_DAYS))
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
    builder = builder.add_extension(key_usage(authority=True), critical=True)
    files = {CA_KEY_FILE: pem_of(key), TRUST_FILE: builder.sign(key, None).public_bytes(Encoding.PEM)}
    make_private_directory(directory)
    with keyfolders.locked(directory):
        keyfolders.settle(directory)
        if any(exists(directory / name) for name in files):
            raise UserError(f"{directory}: holds a CA already")
        make_private_directory(directory / REPOSITORY)
        keyfolders.change(directory, files, private=[CA_KEY_FILE])


def issue(
    authority: Path,
    credentials: Path,
    asn: int,
    prefixes: Iterable[Network | str],
    servers: Iterable[Endpoint | str],
    validity: Epoch | None = None,
) -> AsCertificate:
    """Fills an AS's folder of credentials, and publishes its certificate in the CA's repository.

    A folder that has a key, a secret or a list of CAs keeps them, so issuing again is a renewal.
    """
    keyfolders.settle(authority)
    ca_key = read_ed25519_key(authority / CA_KEY_FILE)
    anchor = Trust.load(authority / TRUST_FILE).anchors[0]
    resources = Resources.of([(asn, asn)], map(ip_network, prefixes))
    endpoints = list(dict.fromkeys(Endpoint.parse(str(server)) for server in servers))
    _check(resources, endpoints, anchor.resources)
    if ca_key.public_key() != anchor.certificate.public_key():
        raise UserError(f"{authority / CA_KEY_FILE}: is not the key of {TRUST_FILE}")
    if exists(credentials / CA_KEY_FILE) and not exists(credentials / CERTIFICATE_FILE):
        raise UserError(f"{credentials}: holds a CA's key, which no key server may get: use another folder")
    make_private_directory(credentials)
    with keyfolders.locked(authority):
        keyfolders.settle(credentials)
        key = _own_key(credentials, asn, anchor, authority)
        text = sign(anchor.certificate, ca_key, key, resources, endpoints, validity or for_days(AS_DAYS))
        if len(text) > MAX_FILE_BYTES:
            raise UserError(f"so many prefixes make a certificate of more than {MAX_FILE_BYTES} bytes")
        certificate = Trust((anchor,)).judge(text, "the new certificate")
        lasting = {
            KEY_FILE: pem_of(key),
            SECRET_FILE: MasterSecret.generate().raw.hex().encode() + b"\n",
            TRUST_FILE: anchor.certificate.public_bytes(Encoding.PEM),
        }
        missing = {name: content for name, content in lasting.items() if not exists(credentials / name)}
        keyfolders.change(credentials, missing | {CERTIFICATE_FILE: text}, private=[KEY_FILE, SECRET_FILE])
        write_atomically(published(authority, asn), text)
    return certificate


def _own_key(credentials: Path, asn: int, anchor: Anchor, authority: Path) -> Ed25519PrivateKey:
    """The folder's, or a new one. Refuses a folder whose files would not go with the new certificate."""
    certified, has_key = exists(credentials / CERTIFICATE_FILE), exists(credentials / KEY_FILE)
    if certified:
        former = Trust.load(credentials / TRUST_FILE).read(credentials / CERTIFICATE_FILE)
        if former.asn != asn:
            raise UserError(f"{credentials}: holds the credentials of AS {former.asn}")
    if exists(credentials / TRUST_FILE) and anchor not in Trust.load(credentials / TRUST_FILE).anchors:
        raise UserError(f"{credentials / TRUST_FILE}: lacks this CA; append {authority / TRUST_FILE} to it")
    if exists(secret := credentials / SECRET_FILE):
        read_master_secret(secret)
    elif certified and has_key:  # only a new public key tells other ASes that their keys from us are void
        raise UserError(f"{secret}: is missing; restore it, or remove {KEY_FILE} too for a new secret")
    return read_ed25519_key(credentials / KEY_FILE) if has_key else Ed25519PrivateKey.generate()


def published(authority: Path, asn: int) -> Path:
    return authority / REPOSITORY / f"AS{asn}.pem"


def sign(
    ca: x509.Certificate,
    ca_key: Ed25519PrivateKey,
    key: Ed25519PrivateKey,
    resources: Resources,
    servers: list[Endpoint],
    validity: Epoch,
) -> bytes:
    """An AS certificate in PEM form, whatever it claims."""
    # TLS clients look for the address, and other key servers for the URI, which adds the port.
    names: list[x509.GeneralName] = [*map(x509.IPAddress, dict.fromkeys(it.address for it in servers))]
    names += [x509.UniformResourceIdentifier(f"{SCHEME}{server}") for server in servers]
    subject = common_name(f"AS{resources.numbers[0][0]}")
    builder = _builder(ca.subject, subject, ca_key, key, resources, validity)
    builder = builder.add_extension(key_usage(authority=False), critical=True)
    builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return builder.sign(ca_key, None).public_bytes(Encoding.PEM)


def _check(resources: Resources, servers: list[Endpoint], allowed: Resources) -> None:
    if not Resources.of(resources.numbers, ()).within(allowed):
        raise UserError(f"AS {resources.numbers[0][0]} is not among the CA's numbers")
    for prefix in resources.prefixes():
        if not prefix.prefixlen:
            raise UserError(f"{prefix} is a default route, which has no origin")
        if not Resources.of((), [prefix]).within(allowed):
            raise UserError(f"{prefix} is outside the CA's addresses")
    if not 0 < len(servers) <= MAX_SERVERS:
        raise UserError(f"a certificate names 1 to {MAX_SERVERS} key servers")
    for server in servers:
        if not resources.has(server.address):
            raise UserError(f"the key server {server.address} is in none of the prefixes")


def _builder(
    issuer: x509.Name,
    subject: x509.Name,
    signer: Ed25519PrivateKey,
    key: Ed25519PrivateKey,
    resources: Resources,
    validity: Epoch,
) -> x509.CertificateBuilder:
    begin, end = (datetime.fromtimestamp(it, UTC) for it in validity)
    numbers, addresses = resources.encode()
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), begin, end)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
        .add_extension(x509.UnrecognizedExtension(ADDRESSES, addresses), critical=True)
        .add_extension(x509.UnrecognizedExtension(NUMBERS, numbers), critical=True)
    )
