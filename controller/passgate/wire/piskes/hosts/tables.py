"""What the models know of keys, origins and the packets that they have seen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from passgate.wire.model.ip import Address, Network
from passgate.wire.piskes.hierarchy import Level1Key

ONWARD, ASIDE, DROPPED = range(3)


def of_family(addresses: Iterable[Address], version: int) -> Address | None:
    return next((it for it in addresses if it.version == version), None)


@dataclass
class Tables:
    asn: int
    origins: dict[Network, int]
    # Takes the issuer, the subject, the protocol and the Unix second.
    first_level: Callable[[int, int, int, int], Level1Key | None]
    wanted: set[tuple[int, int]] = field(default_factory=set)  # protocols and issuers

    def origin(self, address: Address) -> int | None:
        matches = [prefix for prefix in self.origins if address in prefix]
        return self.origins[max(matches, key=lambda it: it.prefixlen)] if matches else None

    def want(self, protocol: int, issuer: int) -> None:
        if issuer != self.asn:
            self.wanted.add((protocol, issuer))


@dataclass
class Seen:
    """Without limits: the elements' filters may only err towards `replayed`, and rarely."""

    window: int = 5000  # in milliseconds
    macs: set[bytes] = field(default_factory=set)

    def judge(self, mac: bytes, milliseconds: int, now: int) -> str:
        if abs(milliseconds - now) > self.window:
            return "stale"
        if mac in self.macs:
            return "replayed"
        self.macs.add(mac)
        return "verified"
