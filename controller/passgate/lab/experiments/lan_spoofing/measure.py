"""Makes every attack in three LANs: without CLL, with it, and with it and a certified attacker."""

import itertools
from collections.abc import Callable
from functools import partial

from passgate.lab.experiment import Run
from passgate.lab.experiments.lan_spoofing import attacks, dhcp_attacks
from passgate.lab.experiments.lan_spoofing.scenario import (
    ATTACKER,
    CLIENT,
    SERVER,
    VICTIM,
    Arm,
    Effect,
    SpoofingScenario,
    Trial,
)
from passgate.lab.experiments.lan_spoofing.stage import Stage, set_stage
from passgate.lab.lan.launch import running_lan
from passgate.lab.lan.spec import Lan, Station

ATTACKS: dict[str, Callable[[Stage], Effect]] = {
    "ARP poisoning": partial(attacks.poison_neighbours, family=4),
    "Rogue DHCP server": dhcp_attacks.serve_dhcp,
    "DHCP starvation": dhcp_attacks.starve_dhcp,
    "Forged unicast": partial(attacks.forge, family=4),
    "Forged broadcast": partial(attacks.forge, family=4, broadcast=True),
    "Replayed unicast": partial(attacks.replay, broadcast=False),
    "Replayed broadcast": partial(attacks.replay, broadcast=True),
    "IPv6 neighbour poisoning": partial(attacks.poison_neighbours, family=6),
    "IPv6 forged unicast": partial(attacks.forge, family=6),
    "IPv6 rogue router": attacks.advertise_router,
}


def try_every_attack(scenario: SpoofingScenario, run: Run) -> list[Trial]:
    rounds = scenario.quick_rounds if run.quick else scenario.full_rounds
    run.expect(rounds * len(Arm))
    trials = []
    for number, arm in itertools.product(range(1, rounds + 1), Arm):
        with run.step(f"Round {number}: {arm}"):
            trials += try_in_one_lan(scenario, run, number, arm)
    return trials


def try_in_one_lan(scenario: SpoofingScenario, run: Run, number: int, arm: Arm) -> list[Trial]:
    attempts = scenario.quick_attempts if run.quick else scenario.full_attempts
    encrypted = number % 2 == 0 and arm is not Arm.PLAIN
    with (
        running_lan(_lan(scenario, arm, encrypted, run.engine), run.name) as lan,
        set_stage(lan, arm, attempts) as stage,
    ):
        for node in (VICTIM, SERVER):
            stage.attacker.connect(node)
        certified = attacks.certificate_works(stage)
        trials = [Trial(number, arm, name, encrypted, certified, it(stage)) for name, it in ATTACKS.items()]
        lan.require_services()
    return trials


def _lan(scenario: SpoofingScenario, arm: Arm, encrypted: bool, engine: str) -> Lan:
    # The limit on a client's DHCP messages would only slow the attacker down, so it is lifted.
    options = ["--dhcp-rate", "10000", *(["--encrypt"] if encrypted else []), *scenario.host_options]
    honest = partial(Station, cll=arm is not Arm.PLAIN, options=options)
    hosts = [
        honest(VICTIM),
        honest(SERVER, dhcp_server=True),
        honest(CLIENT, dhcp=True),
        Station(ATTACKER, cll=False),
    ]
    return Lan(hosts, engine, scenario.pool_size, ipv6=True, hub=True)
