"""A lab from an AS relationship file, and the Wireshark dissector on its wires."""

import os
import subprocess

import pytest

from lab.helpers import capturing, delivered, passgate, ping
from passgate.bundle import CONFIGS
from passgate.lab.launch import running_lab
from passgate.lab.topology import load_topology

pytestmark = pytest.mark.lab

RELATIONSHIPS = "10|20|0|bgp\n10|4200000000|-1|bgp\n20|30|-1|bgp\n20|40|-1|bgp\n"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """4200000000 - 10 - 20 - 30, with the two ends upgraded."""
    folder = tmp_path_factory.mktemp("imported")
    (folder / "as-rel").write_text(RELATIONSHIPS)
    part = ["--ases", "4200000000,30", "--upgraded", "4200000000,30"]
    done = passgate("topology", "import", folder / "as-rel", "--out", folder / "net.toml", *part)
    assert done.returncode == 0, done.stderr
    with running_lab(load_topology(folder / "net.toml")) as lab:
        yield lab


def test_its_hosts_talk_and_only_the_legacy_ases_can_be_spoofed(lab):
    assert ping(lab, "H4200000000", lab.address("H30"), 5) == 5
    assert delivered(lab, "H10", "H30", source="H20") == 20
    assert delivered(lab, "H10", "H30", source="H4200000000") == 0


def dissect(capture, condition, *fields):
    command = ["tshark", "-n", "-X", f"lua_script:{CONFIGS}/wireshark/passgate.lua", "-r", capture]
    command += ["-Y", condition, "-T", "fields", *(f"-e{field}" for field in fields)]
    environment = {"PATH": os.environ["PATH"], "HOME": str(capture.parent)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.split()


def test_wireshark_reads_its_stamps_and_its_keys(lab, tmp_path):
    # The controllers' last probes draw stamped ICMP too, but not from a host.
    pings = f"ip proto 253 and ip[23] = 1 and host {lab.address('H30')}"
    with capturing(lab, "R10", "R20", tmp_path / "stamped.pcap", 2, pings):
        assert ping(lab, "H4200000000", lab.address("H30"), 1) == 1
    assert dissect(tmp_path / "stamped.pcap", "passport && !passport.malformed", "icmp.type") == ["8", "0"]

    # Only an update with the attribute is this long.
    with capturing(lab, "R20", "R10", tmp_path / "bgp.pcap", 1, "tcp port 179 and greater 200"):
        lab.run("R10", "birdc", "-s", str(lab.directory.path / "R10" / "bird.sock"), "reload", "out", "all")
    found = dissect(tmp_path / "bgp.pcap", "passport_key", "passport_key.as", "passport_key.endpoint4")
    assert found == ["4200000000", "10.4.0.254"]
