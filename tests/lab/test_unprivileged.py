"""What a user without the right to make namespaces is told, and gets."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from scapy.utils import rdpcap

from lab.helpers import PASSGATE

DEMO = Path(__file__).parents[2] / "tools/demo"


@pytest.fixture
def unprivileged(tmp_path):
    """Runs a command as in an ordinary container, with a sudo that refuses."""
    sudo = tmp_path / "sudo"
    sudo.write_text("#!/bin/sh\nexit 1\n")
    sudo.chmod(0o755)
    drop = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"] if os.geteuid() == 0 else []
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    return lambda *words: subprocess.run([*drop, *words], env=environment, capture_output=True, text=True)


def test_the_demo_says_so_and_shows_the_pcap_round_trip(unprivileged, tmp_path):
    done = unprivileged(DEMO, tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "may not make network namespaces" in done.stdout
    sent, stamped, delivered, spoofed = (
        [bytes(packet) for packet in rdpcap(str(tmp_path / f"out/{name}.pcap"))]
        for name in ("sent", "stamped", "delivered", "spoofed")
    )
    assert delivered == sent != stamped
    assert len(spoofed) < len(sent)


def test_a_lab_is_refused_in_one_line(unprivileged):
    done = unprivileged(PASSGATE, "lab", "up", "figure1")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert "labs need root" in line


def test_doctor_names_the_fix(unprivileged):
    done = unprivileged(PASSGATE, "doctor", "--json")
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    assert len(checks) == len(json.loads(done.stdout)["checks"]), "a check is listed twice"
    assert done.returncode == 1
    assert not checks["namespaces"]["ok"]
    assert "sudo" in checks["namespaces"]["fix"]
