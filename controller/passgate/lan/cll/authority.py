"""The LAN's certificate authority. It keeps a register, so that no address is certified for two hosts."""

import time
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel, ConfigDict

from passgate import keyfolders
from passgate.errors import UserError
from passgate.files import make_private_directory, write_atomically
from passgate.inputs import exists, read_text
from passgate.lan.cll import folder as files
from passgate.lan.cll.describe import moment
from passgate.wire.lan.certificate import SIZE, Certificate, Pool, address_made_of, parse_mac
from passgate.wire.lan.dhcp import client_key, master_key

DAY = 86_400
DEFAULT_DAYS, MAX_DAYS = 365, 36_500
MAX_CERTIFICATES = 65_536


@dataclass(frozen=True)
class Enrolment:
    """What a certificate is to say. Without an address it is a base certificate, for a DHCP client."""

    mac: str
    address: IPv4Address | None = None
    ipv6: IPv6Address | None = None
    router: bool = False
    pool: Pool | None = None
    days: float = DEFAULT_DAYS

    def check(self) -> None:
        try:
            mac = parse_mac(self.mac)
        except ValueError as error:
            raise UserError(str(error)) from None
        if not 1 <= self.days * DAY <= MAX_DAYS * DAY:
            raise UserError(f"a certificate lasts from a second to {MAX_DAYS} days, not {self.days:g} days")
        for it in filter(None, (self.address, self.ipv6, *(self.pool or ()))):
            if it.is_unspecified or it.is_loopback or it.is_multicast or it.is_reserved:
                raise UserError(f"{it} is not an address that a host on a LAN can have")
        if (self.router or self.pool) and not self.address:
            raise UserError("a router or DHCP server needs an address of its own: give --address")
        if self.ipv6 and not self.address and self.ipv6 != (own := address_made_of(mac, self.ipv6)):
            raise UserError(f"a DHCP client's IPv6 address must be made of its MAC, as {own} is")
        if self.pool and self.pool[0] > self.pool[1]:
            raise UserError(f"the pool ends at {self.pool[1]}, before its start at {self.pool[0]}")
        if self.pool and self.address and self.pool[0] <= self.address <= self.pool[1]:
            raise UserError(f"the server's own address, {self.address}, is in its pool")


class _Register(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    version: Literal[1]
    certificates: list[str]


class Authority:
    def __init__(self, folder: Path) -> None:
        keyfolders.settle(folder)
        if not exists(folder / files.AUTHORITY_KEY):
            raise UserError(f"{folder}: holds no authority; `passgate cll ca create` makes one")
        self.folder = folder
        self._key = files.read_key(folder / files.AUTHORITY_KEY)
        self.public_key = files.public_key(self._key)

    @classmethod
    def create(cls, folder: Path) -> Self:
        key = Ed25519PrivateKey.generate()
        new = {
            files.AUTHORITY_KEY: files.line("key", key.private_bytes_raw()),
            files.AUTHORITY: files.line("authority", files.public_key(key)),
            files.REGISTER: _register([]),
        }
        make_private_directory(folder)
        with keyfolders.locked(folder):
            keyfolders.require_new(folder, *new)
            keyfolders.change(folder, new, private=[files.AUTHORITY_KEY, files.REGISTER])
        return cls(folder)

    def issued(self) -> list[Certificate]:
        """The certificates that are still valid, oldest first."""
        path = self.folder / files.REGISTER
        text = read_text(path, (2 * SIZE + 16) * (MAX_CERTIFICATES + 1))
        try:
            lines = _Register.model_validate_json(text).certificates
            certificates = [Certificate.decode(bytes.fromhex(line)) for line in lines]
        except ValueError:
            raise UserError(f"{path}: damaged, or from a newer Passgate; restore it") from None
        return [it for it in certificates if it.valid_until > time.time()]

    def issue(self, wish: Enrolment, host: Path, force: bool = False) -> Certificate:
        """Fills the host's folder. A host that has a key keeps it, so this also renews."""
        wish.check()
        if exists(host / files.AUTHORITY_KEY):
            raise UserError(f"{host}: holds an authority's key, which no host may get: use another folder")
        with keyfolders.locked(self.folder):
            issued = self.issued()
            if len(issued) >= MAX_CERTIFICATES:
                raise UserError(
                    f"{self.folder}: has {MAX_CERTIFICATES} valid certificates, which is the limit"
                )
            keyfolders.settle(host)
            if not force:
                self._refuse_conflicts(wish, issued, host)
            make_private_directory(host)
            now, (public_key, new_key) = int(time.time()), _host_key(host)
            certificate = Certificate(
                *(parse_mac(wish.mac), public_key, now, now + round(wish.days * DAY)),
                address=wish.address,
                ipv6=wish.ipv6,
                router=wish.router,
                pool=wish.pool,
            ).signed_by(self._key)
            # First, so that a crash leaves no certificate that the register lacks.
            write_atomically(self.folder / files.REGISTER, _register([*issued, certificate]), private=True)
            new = {
                files.AUTHORITY: files.line("authority", self.public_key),
                files.CERTIFICATE: files.line("certificate", certificate.encode()),
                files.DHCP_KEY: self._dhcp_key(certificate),
            }
            keyfolders.change(host, new | new_key, private=[files.KEY, files.DHCP_KEY])
        return certificate

    def _dhcp_key(self, certificate: Certificate) -> bytes:
        """Empty for a host that has no part in DHCP."""
        master = master_key(self._key.private_bytes_raw())
        if certificate.pool:
            return files.line("dhcp-master", master)
        return b"" if certificate.address else files.line("dhcp-client", client_key(master, certificate))

    def _refuse_conflicts(self, wish: Enrolment, issued: list[Certificate], host: Path) -> None:
        mac, anyway = parse_mac(wish.mac), "--force issues it all the same"
        for other in issued:
            if other.mac != mac and (shared := _shared(wish, other)):
                holder = f"{other.mac.hex(':')} until {moment(other.valid_until)}"
                raise UserError(f"{shared} is certified for {holder}; {anyway}")
        trusted, former = host / files.AUTHORITY, host / files.CERTIFICATE
        if exists(trusted) and files.read_line(trusted, "authority") != self.public_key:
            raise UserError(f"{trusted}: is another authority's; {anyway}")
        if exists(former) and (owner := files.read_credential(former)[0].mac) != mac:
            raise UserError(f"{former}: belongs to {owner.hex(':')}; {anyway}")


def _shared(wish: Enrolment, other: Certificate) -> IPv4Address | IPv6Address | None:
    """An address that both would own, or could lease out."""
    for ipv6 in filter(None, (wish.ipv6, address_made_of(parse_mac(wish.mac)))):
        if ipv6 in (other.ipv6, address_made_of(other.mac)):
            return ipv6
    for first, last in _ranges(wish):
        for other_first, other_last in _ranges(other):
            if first <= other_last and other_first <= last:
                return max(first, other_first)
    return None


def _ranges(holder: Enrolment | Certificate) -> list[Pool]:
    own = [(holder.address, holder.address)] if holder.address else []
    return [*own, holder.pool] if holder.pool else own


def _host_key(host: Path) -> tuple[bytes, dict[str, bytes]]:
    """Its public key, and the file of a private one that is new.

    An old certificate is enough for a renewal, so the private key need not come back to the authority.
    """
    if exists(host / files.KEY):
        return files.public_key(files.read_key(host / files.KEY)), {}
    if exists(host / files.CERTIFICATE):
        return files.read_credential(host / files.CERTIFICATE)[0].public_key, {}
    key = Ed25519PrivateKey.generate()
    return files.public_key(key), {files.KEY: files.line("key", key.private_bytes_raw())}


def _register(certificates: list[Certificate]) -> bytes:
    register = _Register(version=1, certificates=[it.encode().hex() for it in certificates])
    return register.model_dump_json(indent=1).encode() + b"\n"
