"""One AS's router on one port, and a run of its elements over an Ethernet pcap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import NamedTuple

from passgate.bundle import CONFIGS
from passgate.dataplane.engines import Engine, quote
from passgate.dataplane.tables import Peer, Route, key_lines, route_lines

Networks = tuple[IPv4Network | IPv6Network, ...]


@dataclass(frozen=True)
class Station:
    asn: int
    routes: Sequence[Route]
    peers: Sequence[Peer]
    neighbor: int | None = None  # where the packets come from; without one they leave, and are stamped
    source_as: int | None = None  # of every packet; without one the routes say, and nothing is written out
    nonce: int = 0
    replay_seed: int | None = None  # turns on sequence numbers, or the replay filter
    link: Networks = ()
    customer: Networks = ()

    @property
    def stamps(self) -> bool:
        return self.neighbor is None


class Traces(NamedTuple):
    """Files with a reason on each line: CaptureCheck's, and the next step's for the sound packets."""

    capture: Path
    step: Path

    def reasons(self) -> Iterator[str]:
        """Each packet's last reason."""
        with self.capture.open() as capture, self.step.open() as step:
            for line in capture:
                yield (step.readline() if line == "sound\n" else line)[:-1]


def run_elements(
    engine: Engine, station: Station, frames: Path, output: Path | None, traces: Traces | None
) -> dict[str, str]:
    """Returns the handlers' values. The keys are written beside `frames`, whose directory must be private."""
    routes, keys = frames.with_name("routes"), frames.with_name("keys")
    routes.write_text("".join(route_lines(station.routes)))
    keys.write_text("".join(key_lines(0, station.peers)))
    step = "stamp" if station.stamps else "verify"
    config = f"pcap-{step}" if station.source_as else f"pcap-audit-{step}"
    handlers = ["capture.mended", "capture.reasons", f"{step}.reasons"]
    numbers = {"AS": station.asn, "SOURCE_AS": station.source_as, "NEIGHBOR": station.neighbor}
    variables = {name: str(number) for name, number in numbers.items() if number}
    texts = {
        "IN": frames,
        "OUT": output,
        "ROUTES": routes,
        "KEYS": keys,
        "CAPTURE_TRACE": traces and traces.capture,
        "TRACE": traces and traces.step,
        "LINK": " ".join(map(str, station.link)),
        "CUSTOMER": " ".join(map(str, station.customer)),
    }
    variables |= {name: quote(str(text)) for name, text in texts.items() if text}
    if station.stamps:
        variables |= {"NONCE": str(station.nonce), "SEQUENCE": str(station.replay_seed is not None).lower()}
    elif station.replay_seed is not None:
        config += "-replay"
        variables["SEED"] = str(station.replay_seed)
        handlers += ["replay.checked", "replay.overloads"]
    return engine.run(CONFIGS / f"{config}.click", variables, handlers)
