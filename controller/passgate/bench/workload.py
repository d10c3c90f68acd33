"""The made-up Internet of bench/packets, for suites that run whole engines and controllers."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from passgate.bundle import BUNDLE
from passgate.errors import UserError

PROGRAM = BUNDLE / "bin" / "passgate-bench-packets"
# The arguments of the router that the workload is for.
STATE = "AS 64500, PREFIXES 198.51.100.0/24 2001:db8:100::/48"
NEIGHBOR = 64501
FORGED_ONE_IN = 1024


@dataclass(frozen=True)
class Workload:
    routes: Path
    keys: Path
    capture: Path
    reasons: dict[str, int]  # what PassportVerify must count for the capture


def run_program(*words: str) -> str:
    if not PROGRAM.exists():
        raise UserError(f"{PROGRAM} is missing: build it with `make`")
    done = subprocess.run([PROGRAM, *words], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise UserError(done.stderr.strip() or f"{PROGRAM.name} ended with status {done.returncode}")
    return done.stdout


def write(directory: Path, scale: float = 1, packets: int = 1 << 21) -> Workload:
    """At scale 1 there are 1.1 million IPv4 prefixes, 250,000 IPv6 prefixes and 80,000 upgraded ASes.

    The tables are in the route and key languages, without `clear`. The packets are 78-byte IPv4 frames with
    zero Ethernet addresses, from uniformly random prefixes to 198.51.100.130, and one in 1,024 is forged.
    """
    run_program(f"WRITE={directory}", f"PER_MILLE={round(scale * 1000)}", f"PACKETS={packets}")
    forged = packets // FORGED_ONE_IN
    reasons = {"destination_ok": packets - forged, "bad_destination_mac": forged}
    return Workload(directory / "routes.txt", directory / "keys.txt", directory / "packets.pcap", reasons)
