"""Times DNS lookups at stock NSD in a lab, with and without the guard.

C - R -+- Open            nothing in its wire
       +- Wired           an engine that only forwards: the guard's cost without its work
       +- NS              the guard
"""

import statistics

from passgate.bench.findings import Figure, Findings, Row
from passgate.bench.subject import PATIENCE_SECONDS, expect, installed_engines
from passgate.errors import UserError
from passgate.lab import machine, piskes
from passgate.lab.appliances import STUB_ADDRESSES
from passgate.lab.dns import guard_reasons, stub_counters
from passgate.lab.lab import Lab
from passgate.lab.launch import running_lab
from passgate.lab.render.nsd import ANY_ADDRESS, ZONE
from passgate.lab.topology import Topology
from passgate.lab.traffic.dns_latency import time_lookups

_HOSTS = dict.fromkeys(["C", "Open", "Wired", "NS"], "R")
_TOPOLOGY = {
    "version": 1,
    "as": [{"number": 64501, "upgraded": True, "piskes": True, "routers": ["R"], "hosts": _HOSTS}],
    "dns_server": [{"host": "Open", "guard": False}, {"host": "Wired", "guard": False}, {"host": "NS"}],
    "middlebox": [{"host": "Wired"}],
    "stub": [{"host": "C", "server": "NS"}],
}
_ROUNDS, _QUICK_ROUNDS = 40, 6
_LOOKUPS = 25  # in each round
_PAPER_PERCENT = 5  # section 6.2.5 has 3 to 5, for a server that checks the option itself


def measure(quick: bool) -> Findings:
    try:
        machine.require_lab_support()
        for program in ("nsd", "dig"):
            machine.require_program(program)
    except UserError as error:
        return Findings(left_out={"dns": str(error)})
    findings = Findings()
    for engine in installed_engines(findings, "dns"):
        if quick and engine.name != "builtin":
            findings.left_out[f"dns on {engine.name}"] = "--quick starts only one lab"
            continue
        with running_lab(Topology.model_validate(_TOPOLOGY).with_engine(engine.name), "bench") as lab:
            _report(f"dns-{engine.name}", _time(lab, _QUICK_ROUNDS if quick else _ROUNDS), findings)
    findings.figures.append(Figure("dns-paper-overhead", _PAPER_PERCENT, "% at most"))
    return findings


def _time(lab: Lab, rounds: int) -> dict[str, list[list[int]]]:
    guarded = lab.address("NS")
    cases = {
        "unguarded": ("plain", lab.address("Open")),
        "plain-wire": ("plain", lab.address("Wired")),
        "guarded": ("signed", guarded),
        "guarded-stub": ("plain", STUB_ADDRESSES[4]),
        "guarded-no-key": ("retried", guarded),
    }
    times = lab.job(
        "C",
        time_lookups,
        seconds=PATIENCE_SECONDS,
        cases=cases,
        keys=(guarded, piskes.key_servers(lab.layout.node("C")), str(piskes.trust(lab.directory))),
        suffix=f"any.{ZONE}",
        address=ANY_ADDRESS,
        rounds=rounds,
        lookups=_LOOKUPS,
    ).wait()
    lab.require_services()
    stub, reasons = stub_counters(lab, "C"), guard_reasons(lab, "NS")
    expect("the stub's authenticated answers", stub["authenticated"], rounds * _LOOKUPS)
    expect("the verified queries", reasons["dns_verified"], 2 * rounds * _LOOKUPS + stub["retransmitted"])
    return times


def _report(prefix: str, times: dict[str, list[list[int]]], findings: Findings) -> None:
    medians = {case: [statistics.median(each) for each in rounds] for case, rounds in times.items()}
    findings.rows += [Row.of(f"{prefix}-{case}", values) for case, values in medians.items()]
    for case in ("unguarded", "guarded"):
        tail = statistics.quantiles([it for each in times[case] for it in each], n=100)[98]
        findings.figures.append(Figure(f"{prefix}-{case}-p99", round(tail / 1000, 1), "us"))
    for peer in ("unguarded", "plain-wire"):
        ratio = statistics.median(a / b for a, b in zip(medians["guarded"], medians[peer], strict=True))
        findings.figures.append(Figure(f"{prefix}-overhead-over-{peer}", round(100 * (ratio - 1), 1), "%"))
