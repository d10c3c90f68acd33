"""Runs the attack and the transfers, and records what happened."""

import time
from contextlib import ExitStack
from functools import partial

from passgate.lab.experiment import Run
from passgate.lab.experiments.deterlab import judge
from passgate.lab.experiments.deterlab.scenario import (
    HOSTS,
    DeterlabScenario,
    Point,
    Series,
    Transfers,
)
from passgate.lab.experiments.settings import (
    IP_AND_UDP_BYTES,
    REFLECTOR_PORT,
    SETTLE_SECONDS,
    SPARE_SECONDS,
    TCP_PORT,
)
from passgate.lab.job import Job
from passgate.lab.lab import Lab
from passgate.lab.topology import load_topology
from passgate.lab.traffic import tcp, udp
from passgate.lab.traffic.control import sleep_until

CALIBRATION_SECONDS = 2.0


def sweep_both_defences(scenario: DeterlabScenario, run: Run) -> list[Series]:
    """Stops at a failed calibration: nothing that came after it would mean anything."""
    sweep = scenario.quick if run.quick else scenario.full
    topology = load_topology("deterlab").with_rate(("D0", "D1"), scenario.bottleneck)
    run.expect(2 * (1 + len(sweep.attack_percents)))
    results: list[Series] = []
    for defence, variant in (("passport", topology), ("none", topology.without_keys())):
        with run.lab(variant) as lab:
            with run.step(f"Defence {defence}: calibrating"):
                results.append(Series(defence, _calibrate(lab, scenario)))
            if not judge.calibrated(results):
                break
            for percent in sweep.attack_percents:
                with run.step(f"Defence {defence}: attack at {percent}%"):
                    results[-1].points.append(_measure(lab, scenario, percent, sweep.transfers, run.seed))
    return results


def _calibrate(lab: Lab, scenario: DeterlabScenario) -> float:
    """Fills the bottleneck from a legacy AS, so by way of the queue that the attack will fill."""
    victim, limit = lab.address("V"), CALIBRATION_SECONDS + SPARE_SECONDS
    with (
        lab.listener("V", tcp.receive_files, TCP_PORT, seconds=limit, patience=limit),
        lab.job("U2", tcp.send_bulk, seconds=limit, target=victim, port=TCP_PORT),
    ):
        start = time.monotonic() + SETTLE_SECONDS
        return _delivered_load(lab, scenario, start, start + CALIBRATION_SECONDS)


def _measure(lab: Lab, scenario: DeterlabScenario, percent: int, count: int, seed: int) -> Point:
    span = count * scenario.interval_seconds
    limit = span + scenario.abort_seconds + SPARE_SECONDS
    with lab.counting("D0", "to_D9/verify") as d0_reasons, ExitStack() as jobs:
        patience = scenario.abort_seconds
        jobs.enter_context(lab.listener("V", tcp.receive_files, TCP_PORT, seconds=limit, patience=patience))
        # With no socket to take the replies, the victim would answer each with an ICMP error.
        jobs.enter_context(lab.listener("V", udp.sink, REFLECTOR_PORT, seconds=limit))
        reflector = partial(lab.listener, seconds=limit, amplification=scenario.amplification)
        reflectors = {
            host: jobs.enter_context(reflector(host, udp.reflect, REFLECTOR_PORT)) for host in HOSTS
        }
        senders = {host: jobs.enter_context(_sender(lab, scenario, host, count, limit)) for host in HOSTS}
        attacker = jobs.enter_context(_attacker(lab, scenario, percent, limit, seed)) if percent else None

        start = time.monotonic() + SETTLE_SECONDS
        for sender in senders.values():
            sender.cue(start)
        delivered = _delivered_load(lab, scenario, start, start + span)
        times = {host: sender.wait() for host, sender in senders.items()}

        attack = attacker.stop() if attacker else {"sent": 0, "seconds": span}
        time.sleep(SETTLE_SECONDS)
        requests = {host: job.stop() for host, job in reflectors.items()}

    def load(packets: float, payload: int) -> float:
        return packets * (payload + IP_AND_UDP_BYTES) * 8 / attack["seconds"] / scenario.bottleneck

    return Point(
        attack_percent=percent,
        transfers={host: Transfers.from_times(times[host], scenario.abort_seconds) for host in HOSTS},
        achieved_percent=100 * load(attack["sent"], scenario.request_bytes),
        requests_sent=int(attack["sent"]),
        requests_received=requests,
        reflected_load=load(sum(requests.values()), scenario.request_bytes * scenario.amplification),
        delivered_load=delivered,
        d0_reasons=dict(d0_reasons),
    )


def _attacker(
    lab: Lab, scenario: DeterlabScenario, percent: int, limit: float, seed: int
) -> Job[dict[str, float]]:
    return lab.job(
        "A",
        udp.send,
        seconds=limit,
        source=lab.address("V"),
        targets=[lab.address(host) for host in HOSTS],
        port=REFLECTOR_PORT,
        size=scenario.request_bytes,
        per_second=scenario.requests_per_second(percent),
        seed=seed,
    )


def _sender(
    lab: Lab, scenario: DeterlabScenario, host: str, count: int, limit: float
) -> Job[list[float | None]]:
    # The hosts take turns within each interval, so that with no attack they do not delay one another.
    turn = HOSTS.index(host) / len(HOSTS)
    return lab.job(
        host,
        tcp.send_files,
        seconds=limit,
        target=lab.address("V"),
        port=TCP_PORT,
        size=scenario.file_bytes,
        offsets=[(number + turn) * scenario.interval_seconds for number in range(count)],
        abort=scenario.abort_seconds,
    )


def _delivered_load(lab: Lab, scenario: DeterlabScenario, start: float, end: float) -> float:
    """What reaches the victim between two moments, as a fraction of the bottleneck's rate."""
    sleep_until(start)
    before, started = lab.received_bytes("V", "D1"), time.monotonic()
    sleep_until(max(end, started + SETTLE_SECONDS))
    return (lab.received_bytes("V", "D1") - before) * 8 / (time.monotonic() - started) / scenario.bottleneck
