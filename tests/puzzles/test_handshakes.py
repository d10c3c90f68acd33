"""Interactive puzzles between hosts of the link layer. `passgate run handshake-flood` has the other kind."""

import pytest

from passgate.lab.lan.launch import running_lan
from passgate.lab.lan.spec import Lan, Station

pytestmark = pytest.mark.lab


def test_hosts_challenge_each_others_handshakes_and_then_talk(engine):
    hosts = [Station(name, options=("--puzzles", "interactive=true,unpaid=false")) for name in "AB"]
    with running_lan(Lan(hosts, engine.name)) as lan:
        lan.run("A", "ping", "-n", "-c", "1", "-i", "0.2", "-w", "30", lan.address("B"))
        for name in "AB":
            reasons = set(lan.read_handler(name, "puzzles/guard.reasons").split()[::2])
            assert {"puzzle_alerted", "puzzle_paid"} <= reasons
            assert "puzzle_unpaid" not in reasons
