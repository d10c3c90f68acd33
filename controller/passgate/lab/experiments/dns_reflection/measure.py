"""Runs the victim's lookups and the attack, against each server in turn, and records what happened."""

import time
from collections import Counter
from contextlib import ExitStack

from passgate.errors import UserError
from passgate.lab import piskes
from passgate.lab.appliances import STUB_ADDRESSES
from passgate.lab.dns import datagrams_read, guard_reasons, stub_counters
from passgate.lab.experiment import Run
from passgate.lab.experiments.dns_reflection.scenario import (
    ARMS,
    KINDS,
    PAUSE_SECONDS,
    Burst,
    DnsScenario,
    Packets,
    Trial,
)
from passgate.lab.experiments.settings import DATAGRAM_PORT, SPARE_SECONDS
from passgate.lab.lab import Lab
from passgate.lab.render.nsd import ANY_ADDRESS, ZONE
from passgate.lab.topology import Stub, load_topology
from passgate.lab.traffic import dns

VICTIM, ATTACKER = "C", "M"
SERVERS = {"open": "Open", "guarded": "NS"}
PORTS = [DATAGRAM_PORT + number for number in range(len(KINDS))]
PATIENCE_SECONDS = 5  # as long as glibc waits before it asks again


def attack_each_server(scenario: DnsScenario, run: Run) -> list[Trial]:
    seconds = scenario.quick_seconds if run.quick else scenario.full_seconds
    stub = Stub(host=VICTIM, server=SERVERS["guarded"], family=scenario.family)
    run.expect(len(ARMS))
    trials = []
    with run.lab(load_topology("dns").model_copy(update={"stubs": [stub]})) as lab:
        for arm, title in ARMS.items():
            with run.step(f"{title}: {len(KINDS)} kinds of spoofed query, {seconds} s each"):
                trials.append(_measure(lab, scenario, arm, seconds, run.seed))
    return trials


def _measure(lab: Lab, scenario: DnsScenario, arm: str, seconds: int, seed: int) -> Trial:
    victim, server, guarded = (
        lab.address(host, scenario.family) for host in (VICTIM, SERVERS[arm], SERVERS["guarded"])
    )
    begins = [PAUSE_SECONDS + number * (seconds + PAUSE_SECONDS) for number in range(len(KINDS))]
    length = begins[-1] + seconds + PAUSE_SECONDS
    limit, lookups = length + SPARE_SECONDS, round(length * scenario.honest_per_second)
    count = scenario.spoofed_per_second * seconds
    with ExitStack() as jobs:
        sink = jobs.enter_context(lab.job(VICTIM, dns.suffer, seconds=limit, address=victim, ports=PORTS))
        client = jobs.enter_context(
            lab.job(
                VICTIM,
                dns.resolve,
                seconds=limit,
                server=STUB_ADDRESSES[4] if arm == "guarded" else server,
                suffix=f"any.{ZONE}",
                address=ANY_ADDRESS,
                per_second=scenario.honest_per_second,
                count=lookups,
                patience=PATIENCE_SECONDS,
            )
        )
        attacker = jobs.enter_context(
            lab.job(
                ATTACKER,
                dns.spoof,
                seconds=limit,
                victim=victim,
                server=server,
                bursts=list(zip(KINDS, PORTS, begins, strict=True)),
                name=f"big.{ZONE}",
                overheard=_overheard_query(lab),
                per_second=scenario.spoofed_per_second,
                count=count,
                keys=(
                    guarded,
                    piskes.key_servers(lab.layout.node(ATTACKER)),
                    str(piskes.trust(lab.directory)),
                ),
                seed=seed,
            )
        )
        before, read_before = _counters(lab), datagrams_read(lab, SERVERS[arm])
        start = time.monotonic()
        client.cue(start)
        attacker.cue(start)
        sent, honest = attacker.wait(), client.wait()
        # These follow the attack's last packets to the server, and its last replies to the victim.
        for host in (ATTACKER, VICTIM):
            lab.run(host, "dig", f"@{server}", "+tcp", ZONE, "SOA")
        received = sink.stop()

    def timed(packets: Packets) -> Packets:
        return [(moment - start, size) for moment, size in packets]

    return Trial(
        arm=arm,
        bursts=[
            Burst(kind, begin, begin + seconds, count, timed(out), timed(back))
            for kind, begin, out, back in zip(KINDS, begins, sent, received, strict=True)
        ],
        honest_planned=lookups,
        honest=[(moment - start, delay) for moment, delay in honest],
        read_by_server=datagrams_read(lab, SERVERS[arm]) - read_before,
        **{name: counted - before[name] for name, counted in _counters(lab).items()},
    )


def _overheard_query(lab: Lab) -> str:
    """A genuine one of the victim's, for the longest answer that the guard still sends over UDP."""
    device = lab.layout.node(VICTIM).ports[0].device
    with lab.job(VICTIM, dns.overhear, seconds=SPARE_SECONDS, device=device) as tap:
        lab.run(VICTIM, "dig", f"@{STUB_ADDRESSES[4]}", f"medium.{ZONE}", "TXT")
        if not (overheard := tap.wait()):
            raise UserError("the victim's stub sent no query")
    return overheard


def _counters(lab: Lab) -> dict[str, Counter[str]]:
    return {
        "passport": Counter(lab.counters("R3", "to_R2/verify", by="verdicts")),
        "guard": guard_reasons(lab, SERVERS["guarded"]),
        "stub": stub_counters(lab, VICTIM),
    }
