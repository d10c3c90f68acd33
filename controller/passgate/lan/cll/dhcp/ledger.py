"""The lease certificates that a server has issued.

The stock server has its own list, but may forget or shorten a lease. A certificate cannot be called back, so
this list decides which addresses are free.
"""

from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.inputs import exists, read_text

MAX_CLIENTS = 4096
_MAX_BYTES = 256 * MAX_CLIENTS


class Grant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    mac: Annotated[str, Field(pattern=r"^[0-9a-f]{2}(:[0-9a-f]{2}){5}$")]
    address: IPv4Address
    until: int  # Unix seconds
    timestamp: int  # of the request, so that it is refused after a restart too


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1]
    leases: list[Grant]


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._index(_File.model_validate_json(read_text(path, _MAX_BYTES)).leases if exists(path) else [])
        except ValueError:
            advice = "restore it, or move it away once its leases have ended"
            raise UserError(f"{path}: damaged, or from a newer Passgate; {advice}") from None

    def __iter__(self) -> Iterator[Grant]:
        return iter(self._by_mac.values())

    def last_of(self, mac: bytes) -> Grant | None:
        return self._by_mac.get(mac.hex(":"))

    def is_free(self, address: IPv4Address, mac: bytes, seconds: int) -> bool:
        """Whether no other host's certificate has the address."""
        return self._until.get(address, 0) <= seconds or self.address_of(mac, seconds) == address

    def address_of(self, mac: bytes, seconds: int) -> IPv4Address | None:
        grant = self.last_of(mac)
        return grant.address if grant and grant.until > seconds else None

    def record(self, grant: Grant, forget_before: int) -> None:
        """Raises UserError, and changes nothing, if it cannot be saved."""
        # A short renewal does not end the longer certificate before it.
        until = max(grant.until, self._until.get(grant.address, 0))
        grants = [it for it in self if it.mac != grant.mac and it.until >= forget_before]
        if len(grants) >= MAX_CLIENTS:
            raise UserError(f"{self._path}: has {MAX_CLIENTS} leases, which is the limit")
        grants.append(grant.model_copy(update={"until": until}))
        write_atomically(self._path, _File(version=1, leases=grants).model_dump_json() + "\n", private=True)
        self._index(grants)

    def _index(self, grants: list[Grant]) -> None:
        self._by_mac = {it.mac: it for it in grants}
        self._until = {it.address: it.until for it in sorted(grants, key=lambda it: it.until)}
