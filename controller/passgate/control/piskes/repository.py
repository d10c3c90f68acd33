"""The folder of everyone's certificates. It gives each AS's key, key servers and addresses."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from passgate.dataplane.tables import Prefix
from passgate.errors import UserError
from passgate.piskes.certificates import AsCertificate, CertificateError, Trust
from passgate.piskes.origins import MAX_ORIGINS, Claim, Origins, holder

log = logging.getLogger(__name__)

MAX_FILES = 200_000
WARNINGS_PER_SCAN = 10

Claims = list[Claim]
Stamp = tuple[int, int, int]


def stamp(status: os.stat_result) -> Stamp:
    """Changes whenever the file does."""
    return status.st_ino, status.st_size, status.st_ctime_ns


@dataclass(frozen=True)
class Directory:
    """The repository at one time."""

    certificates: dict[int, AsCertificate] = field(default_factory=dict)  # in force if the AS has such a one
    origins: Origins = field(default_factory=Origins)
    lapsed_origins: Origins = field(default_factory=Origins)  # only to say why there is no key
    lapsed: int = 0
    # No certificate begins or ends between these two.
    good_from: float = math.inf
    good_until: float = -math.inf


class Repository:
    """Reads only the files that have changed. It blocks, so call it from one thread at a time."""

    def __init__(self, path: Path, counters: Counter[str]) -> None:
        self._path = path
        self._counters = counters
        self._files: dict[str, tuple[Stamp, AsCertificate | None]] = {}
        self._trust: Trust | None = None
        self._inputs: tuple[AsCertificate, Claims] | None = None
        self._directory = Directory()
        self._table = _Table()
        self._abandoned = False
        self._stamps()  # a wrong path is refused at once

    def abandon(self) -> None:
        """From another thread: a scan that is under way, and any later one, raises UserError."""
        self._abandoned = True

    def scan(self, trust: Trust, own: AsCertificate, routed: Claims, now: float) -> Directory:
        """`routed` are claims that come from BGP. Returns the same object while nothing changes."""
        is_current = self._directory.good_from <= now < self._directory.good_until
        if self._read(trust) or (own, routed) != self._inputs or not is_current:
            others = [it for _, it in self._files.values() if it and it.asn != own.asn]
            self._directory = _directory([*others, own], routed, now, self._table)
            self._inputs = own, routed
        return self._directory

    def _read(self, trust: Trust) -> bool:
        stamps = self._stamps()
        known = self._files if trust == self._trust else {}
        files: dict[str, tuple[Stamp, AsCertificate | None]] = {}
        warnings = prefixes = 0
        for name, version in stamps.items():
            if self._abandoned:
                raise UserError(f"{self._path}: the key server is stopping")
            if name in known and known[name][0] == version:
                files[name] = known[name]
            else:
                try:
                    files[name] = version, trust.read(self._path / name)
                except UserError as error:
                    files[name] = version, None
                    fault = error.fault if isinstance(error, CertificateError) else "malformed"
                    self._counters[f"certificate_{fault}"] += 1
                    if (warnings := warnings + 1) <= WARNINGS_PER_SCAN:
                        log.warning("%s; it is ignored", error)
            certificate = files[name][1]
            if (prefixes := prefixes + len(certificate.prefixes if certificate else ())) > MAX_ORIGINS:
                raise UserError(f"{self._path}: holds more than the limit of {MAX_ORIGINS} prefixes")
        changed = files != self._files
        self._files, self._trust = files, trust
        return changed

    def _stamps(self) -> dict[str, Stamp]:
        stamps = {}
        try:
            with os.scandir(self._path) as entries:
                for entry in entries:
                    try:
                        if entry.name.endswith(".pem") and entry.is_file():
                            stamps[entry.name] = stamp(entry.stat())
                    except OSError:
                        continue  # withdrawn this moment
                    if len(stamps) > MAX_FILES:
                        raise UserError(f"{self._path}: holds more than {MAX_FILES} certificates")
        except OSError as error:
            raise UserError(f"{self._path}: {error.strerror}") from None
        return stamps


class _Table:
    """Builds the table of origins, and keeps it through changes that move no prefix, as renewals do."""

    def __init__(self) -> None:
        self._origins = Origins()
        self._inputs: tuple[dict[int, tuple[Prefix, ...]], Claims] = {}, []
        self._rivals: list[int] = []  # ASes that claim a prefix which another does too, the oldest first

    def of(self, certificates: list[AsCertificate], routed: Claims) -> Origins:
        """Of two claims to a prefix, the later certificate's counts."""
        inputs = {it.asn: it.prefixes for it in certificates}, routed
        if inputs != self._inputs or self._rivals != _in_order(set(self._rivals), certificates):
            self._build(certificates, routed)
            self._inputs = inputs
        return self._origins

    def _build(self, certificates: list[AsCertificate], routed: Claims) -> None:
        # Listed by AS, so that the list does not depend on when each was renewed.
        certified = dict(_claims(sorted(certificates, key=lambda it: it.asn)))
        rivals = set()
        for prefix, asn in _claims(certificates):
            if (other := certified[prefix]) != asn:
                rivals |= {asn, other}
                certified[prefix] = asn
        # BGP is not signed, so it takes nothing away from a certificate.
        free = [
            (prefix, asn)
            for prefix, asn in sorted(routed)
            if holder(certified, prefix.address, range(prefix.length, 0, -1)) in (None, asn)
        ]
        self._origins = Origins(chain(free, certified.items()))
        self._rivals = _in_order(rivals, certificates)


def _in_order(numbers: set[int], certificates: list[AsCertificate]) -> list[int]:
    return [it.asn for it in certificates if it.asn in numbers]


def _directory(certificates: list[AsCertificate], routed: Claims, now: float, table: _Table) -> Directory:
    # Later ones win: one in force over one that is not, and then the newest.
    certificates.sort(key=lambda it: (it.validity.covers(now), it.validity, it.asn, it.public))
    chosen = {it.asn: it for it in certificates}
    good = [it for it in certificates if chosen[it.asn] is it and it.validity.covers(now)]  # in that order
    lapsed = [it for it in chosen.values() if not it.validity.covers(now)]
    times = [time for it in certificates for time in it.validity]
    return Directory(
        chosen,
        table.of(good, routed),
        Origins(_claims(lapsed)),
        len(lapsed),
        good_from=max((it for it in times if it <= now), default=-math.inf),
        good_until=min((it for it in times if it > now), default=math.inf),
    )


def _claims(certificates: Iterable[AsCertificate]) -> Iterator[Claim]:
    return ((prefix, it.asn) for it in certificates for prefix in it.prefixes if prefix.length)
