"""The hand-written router configs, loaded on real interfaces."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from lab.helpers import eventually, parse_topology, ping, read_on_three_ports, transfer
from passgate.bundle import CONFIGS
from passgate.dataplane.engines import quote
from passgate.lab.launch import running_lab
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

TOPOLOGY = """
version = 1
as = [
    { number = 1, routers = ["R1"], hosts = { H1 = "R1" } },
    { number = 2, routers = ["R2"], hosts = { H2 = "R2" } },
]
link = [{ ends = ["R1", "R2"] }]
"""
KEY_1_TO_2, KEY_2_TO_1, WRONG_KEY = "12" * 16, "21" * 16, "ff" * 16
UPSTREAM = [engine for engine in ENGINES if engine.marks]


@pytest.fixture(scope="module")
def lab():
    """Two routers on which Linux has nothing left to route with."""
    with running_lab(parse_topology(TOPOLOGY)) as lab:
        for router in lab.layout.routers:
            lab.stop_service(router.name, "bird")
            lab.run(router.name, "sysctl", "net.ipv4.ip_forward=0")
            for port in router.ports:
                lab.run(router.name, "ip", "address", "flush", "dev", port.device)
        yield lab


@contextmanager
def all_click_router(lab, engine, tmp_path, us, them, stamp, verify):
    """Yields a list that, after the block, holds the lines of the verifier's `reasons`."""
    (tmp_path / f"routes{us}").write_text(f"route 10.{them}.0.0/16 {them}\n")
    (tmp_path / f"keys{us}").write_text(f"peer {them} stamp0={stamp} verify00={verify} confirmed\n")
    variables = {
        **{"AS": us, "NEIGHBOR": them, "PREFIX": f"10.{us}.0.0/16", "LINK": "10.1.128.0/30"},
        **{"INSIDE": f"to-H{us}", "INSIDE_IP": f"10.{us}.1.1", "INSIDE_ETHERNET": f"02:00:00:00:0{us}:01"},
        **{"OUTSIDE": f"to-R{them}", "OUTSIDE_IP": f"10.1.128.{us}", "GATEWAY": f"10.1.128.{them}"},
        "OUTSIDE_ETHERNET": f"02:00:00:00:0{us}:02",
        "ROUTES": quote(tmp_path / f"routes{us}"),
        "KEYS": quote(tmp_path / f"keys{us}"),
    }
    command = engine.command(CONFIGS / "ip-router.click", variables, ["verify.reasons"])
    reasons = []
    with subprocess.Popen(
        [*lab.entry(f"R{us}"), "sh", "-c", 'echo $$; exec "$@"', "-", *command],
        env=os.environ | engine.environment(),
        stdout=subprocess.PIPE,
        text=True,
    ) as router:
        pid = router.stdout.readline().strip()
        try:
            yield reasons
        finally:
            lab.run(f"R{us}", "kill", "-INT", pid)
        reasons += router.stdout.read().splitlines()


@pytest.mark.parametrize("engine", UPSTREAM)
def test_two_all_click_routers_stamp_and_verify(lab, tmp_path, engine):
    engine = engine_or_skip(engine)
    target = lab.address("H2")
    with all_click_router(lab, engine, tmp_path, 1, 2, KEY_1_TO_2, KEY_2_TO_1):
        with all_click_router(lab, engine, tmp_path, 2, 1, KEY_2_TO_1, KEY_1_TO_2) as reasons:
            eventually(lambda: ping(lab, "H1", target, 1))
            assert ping(lab, "H1", target, 100) == 100
            assert transfer(lab, "H1", "H2", 1_000_000)
        assert [line.split()[0] for line in reasons if line] == ["destination_ok"]

        with all_click_router(lab, engine, tmp_path, 2, 1, KEY_2_TO_1, WRONG_KEY) as reasons:
            # An expired packet's error shows that the router is up, and needs no stamp.
            expiring = [*lab.entry("H2"), "ping", "-c", "1", "-W", "1", "-t", "1", lab.address("H1")]
            eventually(
                lambda: b"Time to live exceeded" in subprocess.run(expiring, capture_output=True).stdout
            )
            assert ping(lab, "H1", target, 10) == 0
        assert [line.split()[0] for line in reasons if line] == ["bad_destination_mac"]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_example_border_router_loads(lab, engine):
    engine = engine_or_skip(engine)
    socket = lab.directory.path / f"{engine.name}.sock"
    config, variables = "border-router.click", {"SOCKET": quote(socket)}
    assert read_on_three_ports(lab, "H1", engine, config, variables, "provider/verify.count") == ["0"]
