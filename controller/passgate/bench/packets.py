"""Times the core on one thread, beside other libraries' MACs. The work is done in bench/packets."""

import json
import statistics

from passgate.bench import workload
from passgate.bench.findings import Figure, Findings, Row
from passgate.lab.results import Comparison, claim

PEER = "ipsec-mb-cmac"
# The time of one row over that of another, and the target for it.
TARGETS: list[tuple[str, str, str, Comparison, float]] = [
    ("verification's rate over ipsec-mb's", PEER, "verify", ">=", 3),
    ("the same in transit", PEER, "verify-transit", ">=", 3),
    ("with replay suppression", PEER, "verify-replay", ">=", 2),
    ("the same in transit, with suppression", PEER, "verify-transit-replay", ">=", 2),
    ("stamping 4 ASes, over ipsec-mb's rate for one MAC", PEER, "stamp-4-hops", ">=", 1),
    ("IPv6 verification's time over IPv4's", "verify-ipv6", "verify", "<=", 1.6),
    ("FPAC's rate over HMAC-MD5's", "hmac-md5-1024", "fpac-100", ">=", 100),
    ("FPAC's time for 1,400 bytes over 100", "fpac-1400", "fpac-100", "<=", 1.15),
    ("FPAC's time for 100 bytes over 1,400", "fpac-100", "fpac-1400", "<=", 1.15),
    ("PISKES's rate of deriving and verifying, over ipsec-mb's", PEER, "piskes-verify", ">=", 2),
]
# No target names this peer, but a user who tunes ipsec-mb would get its rate.
TUNED_PEER = "ipsec-mb-cmac-prefetched"
OPTIONAL_PEERS = {PEER: "libipsec-mb-dev", "nettle-umac": "nettle-dev"}


def measure(quick: bool) -> Findings:
    words = ("quick", f"PACKETS={1 << 20}", "ROUNDS=3") if quick else ()
    findings = judge(json.loads(workload.run_program(*words)))
    weigh_guard(findings, *((f"PACKETS={1 << 18}", "PER_MILLE=50") if quick else ()))
    return findings


def weigh_guard(findings: Findings, *words: str) -> None:
    """The DNS guard's memory when it is new, and after each client has asked with the option and without."""
    found = json.loads(workload.run_program("weigh", *words))
    findings.figures += [
        Figure("piskes-guard-memory-idle", round(found["idle"] / 2**20, 2), "MiB"),
        Figure(f"piskes-guard-memory-{found['clients']}-clients", round(found["busy"] / 2**20, 2), "MiB"),
    ]
    growth = round((found["busy"] - found["idle"]) / found["clients"], 3)
    # Any record of a client would take more. The program's own stack and heap move by a few pages.
    findings.claims.append(claim("the DNS guard's growth in bytes for each client", growth, "<", 1))


def judge(times: dict[str, list[float]]) -> Findings:
    """Ratios are taken within each round, where the two rows ran seconds apart."""
    findings = Findings(rows=[Row.of(name, rounds) for name, rounds in times.items()])

    def ratio(above: str, below: str) -> float:
        return round(statistics.median(a / b for a, b in zip(times[above], times[below], strict=True)), 2)

    for name, above, below, comparison, bound in TARGETS:
        if above in times and below in times:
            findings.claims.append(claim(name, ratio(above, below), comparison, bound))
            if above == PEER and TUNED_PEER in times:
                findings.figures.append(
                    Figure(f"{below}-over-{TUNED_PEER}", ratio(TUNED_PEER, below), "times")
                )
    for name, package in OPTIONAL_PEERS.items():
        if name not in times:
            findings.left_out[name] = f"the build did not find its library ({package})"
    return findings
