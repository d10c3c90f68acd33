"""The lan-spoofing experiment, and that it notices when a defence is missing."""

import pytest

from passgate.lab import results
from passgate.lab.experiment import Run
from passgate.lab.experiments import find_experiment
from passgate.lab.experiments.lan_spoofing import measure
from passgate.lab.experiments.lan_spoofing.scenario import Arm
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

EXPERIMENT = find_experiment("lan-spoofing")


def scenario(**changes):
    return EXPERIMENT.load_scenario().model_copy(update={"quick_attempts": 2, "pool_size": 3} | changes)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_attack_succeeds_without_cll_and_fails_with_it(engine):
    outcome, _ = EXPERIMENT.perform(scenario(), Run("lan-spoofing", engine_or_skip(engine).name, True, 1))
    assert [it for it in outcome.checks + outcome.claims if not it.holds] == []
    assert (len(outcome.rows), len(outcome.claims)) == (30, 33)
    insider = {attack: it["insider"] for attack, it in outcome.measurements["reasons"].items()}
    assert insider["ARP poisoning"]["cll_foreign_source"] == 12
    assert insider["DHCP starvation"]["dhcp_second_lease"] == 2
    assert insider["IPv6 rogue router"]["cll_not_router"] == 4
    assert results.png(outcome.figure).startswith(b"\x89PNG")


def test_a_certificate_is_enough_for_the_attacks_if_addresses_are_not_checked():
    weak = scenario(host_options=["--set", "DISABLE=addresses"])
    trials = measure.try_in_one_lan(weak, Run("lan-spoofing", "builtin", True, 1), 2, Arm.INSIDER)
    assert all(it.encrypted for it in trials)
    assert {it.attack for it in trials if not it.effect.harm} == {"Rogue DHCP server", "DHCP starvation"}
