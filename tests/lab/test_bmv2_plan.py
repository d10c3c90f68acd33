"""What a lab makes of `bmv2`, on a machine without it."""

from pathlib import Path

import pytest

from lab.helpers import passgate
from passgate.control.config import load_config
from passgate.lab.experiments import find_experiment
from passgate.lab.layout import Layout
from passgate.lab.render.click import click_config
from passgate.lab.render.controller import controller_config
from passgate.lab.topology import load_topology

LAYOUT = Layout(load_topology("router-reflection").with_bmv2_at("R4"))


def test_the_switch_gets_every_external_port_and_click_verifies_none(tmp_path):
    router = LAYOUT.node("R4")
    assert [node for node in LAYOUT.routers if node.switched] == [router]
    (tmp_path / "c.toml").write_text(controller_config(router, LAYOUT).replace('"run"', '"/run"'))
    switch = load_config(tmp_path / "c.toml").dataplane.switch
    assert [(it.neighbor, it.relation) for it in switch.ports] == [(64502, "peer"), (64503, "provider")]
    assert switch.replay

    click = click_config(router, Path("engine.sock"))
    assert (click.count("SwitchedPort("), "ExternalPort" in click, "ReplayFilter" in click) == (
        2,
        False,
        False,
    )
    links = next(line for line in click.splitlines() if "LINKS" in line)
    assert all(str(port.addresses[0].network) in links for port in switch.ports)


@pytest.mark.parametrize("name", ["deterlab", "router-reflection"])
def test_bmv2_gets_a_slower_scenario(name):
    experiment = find_experiment(name)
    assert experiment.load_scenario(None, "bmv2").bottleneck < experiment.load_scenario().bottleneck


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run fpac --out unused", "cannot use bmv2"),
        ("run deterlab --out unused", "https://github.com/p4lang/behavioral-model"),
        ("lab up figure1", "https://github.com/p4lang/behavioral-model"),
    ],
)
def test_refusals_are_one_line(monkeypatch, tmp_path, command, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("PASSGATE_BMV2", raising=False)
    done = passgate(*command.split(), "--engine", "bmv2")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr
