"""Restarts the hosts with each defence, floods the victim, and has the clients shake hands with it."""

import json
import random
import time
from contextlib import ExitStack
from ipaddress import IPv4Address
from typing import Any

from passgate.analysis.counterflood import ETHERNET_BYTES
from passgate.lab.experiment import Run
from passgate.lab.experiments.handshake_flood.scenario import Arm, Defence, FloodScenario, Handshake
from passgate.lab.experiments.settings import SPARE_SECONDS
from passgate.lab.job import Job
from passgate.lab.lan.lab import LanLab
from passgate.lab.lan.launch import running_lan
from passgate.lab.lan.spec import SWITCH, Lan, Station
from passgate.lab.traffic import handshakes
from passgate.lan.cll import folder
from passgate.lan.counterflood import settings_text
from passgate.wire.lan import cll, counterflood
from passgate.wire.lan.puzzle import Payment, Scheme

VICTIM, ATTACKER = "Victim", "Attacker"
# The least that PuzzleGuard takes, and what a false answer claims.
EASIEST_PUZZLE, CLAIMED_PUZZLE = 1024, 4096
PATIENCE_SECONDS = 5  # for a handshake without a flood


def try_every_defence(scenario: FloodScenario, run: Run) -> list[Arm]:
    clients = [f"C{number}" for number in range(1, scenario.clients + 1)]
    rounds = scenario.quick_rounds if run.quick else scenario.full_rounds
    stations = [Station(name, cll=False) for name in (VICTIM, *clients, ATTACKER)]
    run.expect(len(Defence))
    arms = []
    with running_lan(Lan(stations, run.engine), run.name) as lan:
        _shape_attack(lan, scenario)
        for defence in Defence:
            with run.step(f"{defence.capitalize()}: {rounds * len(clients)} handshakes"):
                for host in (VICTIM, *clients):
                    lan.start_cll(host, *_options(scenario, defence), wait=False)
                for host in (VICTIM, *clients):
                    lan.wait_for_cll(host)
                arms.append(_measure(lan, scenario, defence, clients, rounds, run.seed))
                lan.require_services()
    return arms


def _shape_attack(lan: LanLab, scenario: FloodScenario) -> None:
    """Every frame counts as a full-sized one, so that each defence meets as many."""
    size = scenario.plan.lan.mtu + ETHERNET_BYTES
    shape = (
        f"stab mpu {size} linklayer ethernet tbf rate {scenario.link * scenario.attackers} burst {4 * size}"
    )
    lan.run(
        ATTACKER, "tc", "qdisc", "replace", "dev", lan.wire(ATTACKER), "root", *shape.split(), "latency", "1s"
    )


def _forged(lan: LanLab) -> int:
    """The frames that have left the attacker's queue."""
    [queue] = json.loads(lan.run(ATTACKER, "tc", "-s", "-j", "qdisc", "show", "dev", lan.wire(ATTACKER)))
    return int(queue["packets"])


def _options(scenario: FloodScenario, defence: Defence) -> list[str]:
    """Each gives the host the same budget of checks."""
    common = ["--set", f"TRIES={scenario.tries}"]
    if defence is Defence.NONE:
        return [*common, "--set", f"CHECKS={scenario.checks_per_second}"]
    if defence is Defence.PUZZLES:
        return [*common, "--puzzles", f"rate={scenario.checks_per_second}"]
    discipline = {"discipline": "random" if defence is Defence.RANDOM else "copies"}
    return [*common, "--counter-flooding", settings_text(scenario.plan.settings() | discipline)]


def _measure(
    lan: LanLab, scenario: FloodScenario, defence: Defence, clients: list[str], rounds: int, seed: int
) -> Arm:
    unflooded = sum(_connects(lan, client) for client in clients) / len(clients)
    pause = float(scenario.plan.safe.flood)  # lets the victim's last flood end
    limit = rounds * (scenario.deadline + 3 * pause) + SPARE_SECONDS
    with ExitStack() as stack:
        forgers = [
            stack.enter_context(_forger(lan, scenario, limit, **attack))
            for attack in _attacks(lan, scenario, defence, seed)
        ]
        driver = stack.enter_context(
            lan.job(
                SWITCH,
                handshakes.shake_hands,
                seconds=limit,
                folders={host: str(lan.credentials(host)) for host in (VICTIM, *clients)},
                victim=VICTIM,
                address=lan.address(VICTIM),
                rounds=rounds,
                deadline=scenario.deadline,
                pause=pause,
                stall_seconds=scenario.stall_seconds,
                seed=seed,
            )
        )
        lan.wait_until(
            lambda: lan.status(VICTIM).events["failed_checks"] > scenario.plan.threshold,
            "the victim to check enough forgeries for an attack",
        )
        forged, began = _forged(lan), time.monotonic()
        lan.write_handler(VICTIM, "state.reset")
        driver.cue(began)
        made = driver.wait()
        status = lan.status(VICTIM)
        forged, seconds = _forged(lan) - forged, time.monotonic() - began
        stalls = [stall for forger in forgers for stall in forger.stop()]

    return Arm(
        defence=defence,
        handshakes=[
            Handshake(
                it["client"],
                it["checked"],
                it["seconds"],
                it["stalled"] or any(first < it["end"] and it["start"] < last for first, last in stalls),
            )
            for it in made
        ],
        unflooded=unflooded,
        forgeries_per_second=forged / seconds,
        failed_checks_per_second=status.events["failed_checks"] / seconds,
        checks_per_second=status.events["checks"] / seconds,
        victim={"cll": status.received, **status.defence},
    )


def _connects(lan: LanLab, client: str) -> bool:
    end = time.monotonic() + PATIENCE_SECONDS
    while not lan.read_handler(client, "state.delays").split():
        if time.monotonic() > end:
            return False
        lan.write_handler(client, "state.connect", lan.address(VICTIM))
        time.sleep(0.02)
    return True


def _attacks(lan: LanLab, scenario: FloodScenario, defence: Defence, seed: int) -> list[dict[str, Any]]:
    """As many frames for every defence, in the form that suits the attacker best.

    The certificate is valid, so the victim must go on to check the signature.
    """
    credentials = lan.credentials(ATTACKER)
    attacker = cll.Peer(
        folder.read_key(credentials / folder.KEY),
        folder.read_line(credentials / folder.CERTIFICATE, "certificate"),
    )
    request = attacker.request(IPv4Address(lan.address(VICTIM))).frame
    rate = scenario.forgeries_per_second
    if defence is Defence.NONE:
        return [{"frames": [request], "per_second": rate}]
    if defence is Defence.PUZZLES:
        answer = b"\0" + random.Random(seed).randbytes(Scheme.SQRT.answer_size(CLAIMED_PUZZLE) - 1)
        false = Payment(Scheme.SQRT, CLAIMED_PUZZLE, answer).attach(request)
        paid = {"frames": [request], "per_second": scenario.paid_per_second, "difficulty": EASIEST_PUZZLE}
        unpaid = {"frames": [request, false], "per_second": rate - scenario.paid_per_second}
        return [unpaid, paid] if scenario.paid_per_second else [unpaid]
    # The fewest different frames that are an attack and take every place, so that each has the most copies.
    return [{"frames": [counterflood.wrap(request)], "per_second": rate, "different": scenario.verify + 1}]


def _forger(
    lan: LanLab, scenario: FloodScenario, seconds: float, frames: list[bytes], **attack: Any
) -> Job[list[tuple[float, float]]]:
    return lan.job(
        ATTACKER,
        handshakes.forge,
        seconds=seconds,
        device=lan.wire(ATTACKER),
        templates=[frame.hex() for frame in frames],
        lead=scenario.stall_seconds,
        **attack,
    )
