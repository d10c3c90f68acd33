"""Sends at the reserved rate, first alone and then against the flood, and records the arrivals."""

import math
import time
from collections import Counter
from dataclasses import asdict

from passgate.dataplane.reservations import parse_usage
from passgate.lab.experiment import Run
from passgate.lab.experiments.fpac.scenario import Curve, FpacScenario
from passgate.lab.experiments.settings import DATAGRAM_PORT, IP_AND_UDP_BYTES, SPARE_SECONDS
from passgate.lab.job import Job
from passgate.lab.lab import Lab
from passgate.lab.reservations import declarations
from passgate.lab.topology import Topology, load_topology
from passgate.lab.traffic import numbered, replay
from passgate.lab.traffic.control import sleep_until
from passgate.wire.reservation import Name

RECEIVERS = {True: "C", False: "Open"}
COUNTERS = ("admitted", "forged", "replayed", "over_rate")
# A sender that had to wait for a processor catches up in a burst. The token bucket holds this much, and
# packets count if they arrive this long after the last was due.
SLACK_SECONDS = 0.5
LEAD_SECONDS = 0.2


def draw_four_curves(scenario: FpacScenario, run: Run) -> list[Curve]:
    seconds = scenario.quick_seconds if run.quick else scenario.full_seconds
    run.expect(4)
    curves = []
    with run.lab(_topology(scenario)) as lab:
        for fpac, name in ((True, "FPAC"), (False, "No FPAC")):
            # The attacker records during the first curve, and floods during the second.
            with _attacker(lab, scenario, seconds, run.seed) as attacker:
                with run.step(f"{name}: {seconds} s without the flood"):
                    curves.append(_measure(lab, scenario, fpac, seconds, run.seed, None))
                with run.step(f"{name}: {seconds} s with the flood"):
                    curves.append(_measure(lab, scenario, fpac, seconds, run.seed, attacker))
    return curves


def _topology(scenario: FpacScenario) -> Topology:
    topology = load_topology("fpac")
    terms = {
        "rate": scenario.reservation,
        "burst": round(scenario.reservation / 8 * SLACK_SECONDS),
        "profile": scenario.profile,
        "attached": scenario.attached,
    }
    reservations = [reservation.model_copy(update=terms) for reservation in topology.reservations]
    return topology.model_copy(update={"reservations": reservations})


def _measure(
    lab: Lab,
    scenario: FpacScenario,
    fpac: bool,
    seconds: int,
    seed: int,
    attacker: Job[dict[str, float]] | None,
) -> Curve:
    host, limit = RECEIVERS[fpac], seconds + SPARE_SECONDS
    per_second = scenario.packets_per_second(scenario.reservation)
    count = math.ceil(per_second * seconds)
    # The flood's packets then have lower numbers than any of this curve's own.
    first = count if attacker else 0
    flow = {"size": scenario.packet_bytes - IP_AND_UDP_BYTES, "per_second": per_second, "count": count}
    counters_before = _counters(lab, host)
    with (
        lab.counting("B", "to_D/verify") as passport_reasons,
        lab.listener(host, numbered.receive, DATAGRAM_PORT, seconds=limit) as receiver,
        lab.job(
            "A",
            numbered.send,
            seconds=limit,
            targets=[lab.address(host)],
            port=DATAGRAM_PORT,
            first=first,
            seed=seed,
            **flow,
        ) as sender,
    ):
        start = time.monotonic() + LEAD_SECONDS
        sender.cue(start)
        if attacker:
            attacker.cue(start)
        sent, attack = sender.wait(), attacker.wait() if attacker else {}
        deadline = start + seconds + SLACK_SECONDS
        sleep_until(deadline)
        arrivals = receiver.stop()

    own = {serial: moment for serial, moment in reversed(arrivals) if serial >= first}
    counters = _counters(lab, host) - counters_before
    return Curve(
        fpac=fpac,
        flooded=attacker is not None,
        reserved_packets=count,
        sent=sent,
        arrivals=sorted(moment - start for moment in own.values() if moment <= deadline),
        intruders=len(arrivals) - len(own),
        attacker=attack,
        passport_reasons=dict(passport_reasons),
        counters={name: counters[name] for name in COUNTERS},
    )


def _attacker(lab: Lab, scenario: FpacScenario, seconds: int, seed: int) -> Job[dict[str, float]]:
    per_second = scenario.packets_per_second(scenario.flood)
    return lab.job(
        "D",
        replay.flood_reservation,
        seconds=2 * seconds + SPARE_SECONDS,
        device=lab.layout.node("D").port("B").device,
        per_second=per_second,
        count=math.ceil(per_second * seconds),
        forged_share=scenario.forged_share,
        seed=seed,
    )


def _counters(lab: Lab, receiver: str) -> Counter[str]:
    """Straight from B's engine: its controller's figures lag."""
    declared = next(it for it in declarations(lab.layout) if it.spec.destination == receiver)
    usage = parse_usage(lab.read_handler("B", "fpac.status"))
    return Counter(asdict(usage[Name(declared.source, declared.number)]))
