"""What --path, --at and --seed mean: each AS's routes, keys, nonce and replay filter."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from itertools import groupby
from typing import Self

from passgate.dataplane.pcap.station import Station
from passgate.dataplane.tables import Peer, Prefix, Route
from passgate.errors import UserError
from passgate.wire.keys import KeyPair, PrivateValue, derive
from passgate.wire.shim import NONCE_COUNTER_BITS

# A default route gives no origin, so every address is covered by halves.
EVERYTHING = ("0.0.0.0/1", "128.0.0.0/1", "::/1", "8000::/1")
# Routable, yet given to no host: from the IETF's protocol assignments, and from the discard prefix.
ENDPOINTS = (ip_address("192.0.0.253"), ip_address("100::fd"))


@dataclass(frozen=True)
class CapturePath:
    """The ASes from source to destination. A *position* is an index into them."""

    ases: tuple[int, ...]
    legacy: frozenset[int]

    @classmethod
    def parse(cls, text: str) -> Self:
        words = [word.strip() for word in text.split(",")]
        hops = [(_as_number(word.removeprefix("~"), "--path"), word.startswith("~")) for word in words]
        legacy = frozenset(asn for asn, marked in hops if marked)
        for asn, marked in hops:
            if asn in legacy and not marked:
                raise UserError(f"--path: AS {asn} appears both with ~ and without")
        ases = tuple(asn for asn, _ in groupby(asn for asn, _ in hops))
        if len(ases) < 2:
            raise UserError("--path needs a source and a different destination, as in 64500,64501")
        for role, asn in (("source", ases[0]), ("destination", ases[-1])):
            if ases.count(asn) > 1:
                raise UserError(f"--path: AS {asn} is the {role}, so it cannot also be elsewhere on the path")
        return cls(ases, legacy)

    def position(self, at: str) -> int:
        """Where `--at AS` or `--at AS:N` verifies."""
        number, colon, visit = at.partition(":")
        asn = _as_number(number, "--at")
        positions = {str(n): p for n, p in enumerate((p for p, a in enumerate(self.ases) if a == asn), 1)}
        if not positions:
            raise UserError(f"--at: AS {asn} is not on the path")
        if asn == self.ases[0]:
            raise UserError(f"--at: AS {asn} is the source, which stamps and does not verify")
        if asn in self.legacy:
            raise UserError(f"--at: AS {asn} is a legacy AS, which forwards packets without verifying them")
        if colon and visit not in positions:
            raise UserError(f"--at: the path has no visit '{visit}' to AS {asn}, only {', '.join(positions)}")
        return positions[visit or "1"]

    @property
    def tunnel_end(self) -> int | None:
        """The AS that decapsulates for a legacy destination."""
        upgraded = [asn for asn in self.ases[1:] if asn not in self.legacy]
        return upgraded[-1] if upgraded and self.ases[-1] in self.legacy else None

    def routes(self, position: int) -> list[Route]:
        onward = self.ases[position:]
        routes = [Route(Prefix.parse(half), onward[1:]) for half in EVERYTHING]
        if self.tunnel_end in onward:
            to_endpoint = onward[1 : onward.index(self.tunnel_end) + 1]
            routes += [Route(Prefix.parse(str(endpoint)), to_endpoint) for endpoint in ENDPOINTS]
        return routes

    def peers(self, position: int, seed: int) -> list[Peer]:
        ours = self.ases[position]
        if ours in self.legacy:
            return []
        peers = []
        for asn in sorted(set(self.ases) - self.legacy - {ours}):
            keys = seeded_keys(seed, ours, asn)
            endpoints = ENDPOINTS if asn == self.tunnel_end else ()
            peers.append(Peer(asn, 0, {0: keys.stamp}, {(0, 0): keys.verify}, endpoints, confirmed=True))
        return peers

    def station(self, position: int, seed: int, replay: bool) -> Station:
        asn = self.ases[position]
        return Station(
            asn,
            self.routes(position),
            self.peers(position, seed),
            neighbor=self.ases[position - 1] if position else None,
            source_as=self.ases[0],
            nonce=first_nonce(seed),
            replay_seed=filter_seed(seed, asn) if replay else None,
        )


def seeded_keys(seed: int, ours: int, peer: int) -> KeyPair:
    return derive(ours, _private_value(seed, ours), peer, _private_value(seed, peer).public)


def first_nonce(seed: int) -> int:
    return int.from_bytes(_digest(f"nonce {seed}")[:4]) % (1 << NONCE_COUNTER_BITS)


def filter_seed(seed: int, asn: int) -> int:
    return int.from_bytes(_digest(f"filter {seed} {asn}")[:8])


@lru_cache(16)
def _private_value(seed: int, asn: int) -> PrivateValue:
    return PrivateValue(_digest(f"key {seed} {asn}"))


def _digest(label: str) -> bytes:
    return hashlib.sha256(f"passgate pcap v1 {label}".encode()).digest()


def _as_number(word: str, option: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", word) or not 0 < int(word) < 1 << 32:
        raise UserError(f"{option}: {word!r} is not an AS number from 1 to 4294967295")
    return int(word)
