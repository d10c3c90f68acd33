"""`pcap explain --path`: the scenario of `pcap verify`."""

from collections.abc import Iterator, Sequence

from passgate.dataplane.pcap.judge import INBOUND, Judged, Lane, Origin
from passgate.dataplane.pcap.path import ENDPOINTS, CapturePath, seeded_keys
from passgate.dataplane.pcap.run import Report
from passgate.dataplane.pcap.station import Station
from passgate.wire.keys import Key


class OnPath:
    pads = one_key = False

    def __init__(self, path: CapturePath, position: int, seed: int, replay: bool = False) -> None:
        self.origins = (Origin(), Origin(path.ases[0]))
        self._station = path.station(position, seed, replay)
        self._seed = seed
        self._is_last = position == len(path.ases) - 1
        ends_tunnel = path.tunnel_end == self._station.asn
        self._endpoints = [endpoint.packed for endpoint in ENDPOINTS if ends_tunnel]

    def place(
        self, source: bytes, destination: bytes, size: int, claims_shim: bool, sent_by: bytes | None
    ) -> tuple[Lane, int]:
        return INBOUND, 1

    def stations(self, lane: Lane) -> Sequence[Station]:
        return [self._station]

    def warnings(self, report: Report) -> Iterator[str]:
        return iter(())

    def verifier_of(self, packet: Judged) -> tuple[int, bool]:
        return self._station.asn, self._is_last or packet.destination in self._endpoints

    def key(self, source: int, verifier: int) -> Key:
        return seeded_keys(self._seed, source, verifier).stamp
