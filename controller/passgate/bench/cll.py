"""iperf3 between two CLL hosts, beside two hosts whose engines only forward."""

import json
import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from passgate.bench.findings import Figure, Findings, Row
from passgate.bench.subject import PATIENCE_SECONDS, expect, installed_engines
from passgate.errors import UserError
from passgate.lab import machine
from passgate.lab.lan.lab import LanLab
from passgate.lab.lan.launch import running_lan
from passgate.lab.lan.spec import Lan, Station
from passgate.lab.priority import favour
from passgate.lab.results import claim
from passgate.lan.cll import needs
from passgate.lan.cll.settings import OVERHEAD

_TARGET = 0.7
_WIRE_MTU = 1500
_TCP_AND_IP_BYTES = 52
_FORWARD = "forward"
_OPTIONS = {_FORWARD: (), "authenticated": (), "encrypted": ("--encrypt",)}


@dataclass(frozen=True)
class _Plan:
    rounds: int
    megabytes: int  # in each transfer


_FULL, _QUICK = _Plan(rounds=9, megabytes=32), _Plan(rounds=3, megabytes=16)


@dataclass
class _Pair:
    mode: str
    rates: list[float] = field(default_factory=list)  # bits a second
    times: list[float] = field(default_factory=list)  # both engines' nanoseconds for each full segment
    segments: int = 0

    @property
    def sender(self) -> str:
        return f"{self.mode[:4]}_from"

    @property
    def receiver(self) -> str:
        return f"{self.mode[:4]}_to"


def measure(quick: bool) -> Findings:
    try:
        machine.require_lab_support()
        needs.require("nft", "iperf3")
    except UserError as obstacle:
        return Findings(left_out={"cll": str(obstacle)})
    findings = Findings()
    for engine in installed_engines(findings, "cll"):
        if quick and engine.name != "builtin":
            findings.left_out[f"cll on {engine.name}"] = "--quick starts only one LAN"
        else:
            _report(engine.name, _compare(engine.name, _QUICK if quick else _FULL), findings, quick)
    if quick:
        findings.left_out["cll target"] = "--quick has too few transfers to judge by"
    return findings


def _compare(engine: str, plan: _Plan) -> list[_Pair]:
    pairs = [_Pair(mode) for mode in _OPTIONS]
    hosts = [
        Station(name, cll=pair.mode != _FORWARD, options=_OPTIONS[pair.mode])
        for pair in pairs
        for name in (pair.sender, pair.receiver)
    ]
    with running_lan(Lan(hosts, engine), "bench-cll") as lan:
        plain = [it.name for it in hosts if not it.cll]
        for name in plain:
            lan.start_forwarding(name)
        for name in plain:
            lan.wait_for_cll(name)
            # CLL's smaller MTU is part of its price.
            lan.run(name, "ip", "link", "set", lan.device(name), "mtu", str(_WIRE_MTU))
        for pair in pairs:
            server = ("iperf3", "--server", "--bind", lan.address(pair.receiver), "--forceflush")
            lan.start(pair.receiver, "iperf3", *server).favour()
        for number in range(plan.rounds):
            for pair in pairs[:: -1 if number % 2 else 1]:
                _transfer(lan, pair, plan.megabytes)
        for pair in pairs[1:]:
            _check(lan, pair)
    return pairs


def _transfer(lan: LanLab, pair: _Pair, megabytes: int) -> None:
    server = lan.daemons[pair.receiver, "iperf3"]
    lan.wait_until(lambda: server.output.count("Server listening") > len(pair.rates), "iperf3 to listen")
    client = ("iperf3", "--client", lan.address(pair.receiver), "--bytes", f"{megabytes}M", "--json")
    before = _engines_ns(lan, pair)
    with subprocess.Popen(
        [*lan.entry(pair.sender), *client], stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        favour(process.pid)
        try:
            report = json.loads(process.communicate(timeout=PATIENCE_SECONDS)[0])
        except (subprocess.TimeoutExpired, ValueError):
            process.kill()
            report = {"error": "it gave no report"}
    if "error" in report:
        raise UserError(f"iperf3, {pair.mode}: {report['error']}")
    received = report["end"]["sum_received"]
    segments = received["bytes"] // (_WIRE_MTU - OVERHEAD * (pair.mode != _FORWARD) - _TCP_AND_IP_BYTES)
    pair.rates.append(received["bits_per_second"])
    pair.times.append((_engines_ns(lan, pair) - before) / max(1, segments))
    pair.segments += segments


def _engines_ns(lan: LanLab, pair: _Pair) -> int:
    processes = (Path(f"/proc/{lan.engine_pid(name)}/task") for name in (pair.sender, pair.receiver))
    return sum(
        int((it / "schedstat").read_text().split()[0]) for tasks in processes for it in tasks.iterdir()
    )


def _check(lan: LanLab, pair: _Pair) -> None:
    status = lan.status(pair.receiver)
    sessions = [it.session for it in status.peers if it.address == lan.address(pair.sender)]
    expect(f"the {pair.mode} sessions", sessions.count(pair.mode), 1)
    verified = status.received.get("cll_unicast_ok", 0)
    expect(f"the {pair.mode} segments that CLL verified", min(verified, pair.segments), pair.segments)


def _report(engine: str, pairs: list[_Pair], findings: Findings, quick: bool) -> None:
    for pair in pairs:
        name = f"cll-{engine}-{pair.mode}"
        findings.rows.append(Row.of(name, pair.times))
        findings.figures.append(
            Figure(f"{name}-iperf3", round(statistics.median(pair.rates) / 1e6), "Mbit/s")
        )
        if pair.mode == _FORWARD:
            continue
        share = statistics.median(
            ours / plain for ours, plain in zip(pair.rates, pairs[0].rates, strict=True)
        )
        findings.figures.append(Figure(f"{name}-share", round(share, 3), "of its forwarding rate"))
        if not quick:
            title = f"iperf3 through {pair.mode} CLL over {engine}'s plain forwarding"
            findings.claims.append(claim(title, share, ">=", _TARGET))
