"""What the lab tests share."""

import os
import re
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest

from passgate.bundle import CONFIGS
from passgate.dataplane.controlsocket import ControlSocket
from passgate.lab import bird
from passgate.lab.rundir import BIRD_CONFIG, ENGINE_SOCKET
from passgate.lab.topology import Topology
from passgate.lab.traffic import tcp, udp
from support.pings import count_replies
from support.waiting import wait_until

PASSGATE = str(Path(sys.executable).with_name("passgate"))
PATIENCE = 60
PORT = 7000

both_families = pytest.mark.parametrize("family", [4, 6])


def parse_topology(text):
    return Topology.model_validate(tomllib.loads(text))


def passgate(*arguments):
    return subprocess.run([PASSGATE, *map(str, arguments)], capture_output=True, text=True, timeout=300)


def eventually(condition):
    return wait_until(condition, PATIENCE, pause=0.05)


def ping(lab, node, address, count, *options):
    return count_replies(lab.entry(node), address, count, *options)


def transfer(lab, sender, receiver, size, family=4):
    """Whether the receiver's SHA-256 of a random file was the sender's."""
    target = {"port": PORT, "seconds": 2 * PATIENCE}
    address = lab.address(receiver, family)
    with lab.job(receiver, tcp.receive_files, address=address, patience=PATIENCE, **target):
        job = lab.job(
            sender, tcp.send_files, target=address, size=size, offsets=[0], abort=PATIENCE, **target
        )
        job.cue(time.monotonic())
        return job.wait()[0] is not None


def delivered(lab, sender, receiver, source, count=20, family=4, size=32):
    """How many datagrams arrive when `sender` writes `source`, a node or an address, on them."""
    claimed = lab.address(source, family) if source in lab.layout.nodes else source
    address = lab.address(receiver, family)
    with lab.job(receiver, udp.sink, seconds=PATIENCE, address=address, port=PORT) as sink:
        flow = {"source": claimed, "targets": [address], "port": PORT, "size": size, "per_second": 500}
        assert lab.job(sender, udp.send, seconds=PATIENCE, count=count, **flow).wait()["sent"] == count
        # An honest ping follows them through the routers, so that none is still on its way.
        eventually(lambda: ping(lab, sender, address, 3))
        return sink.stop().get(claimed, 0)


@contextmanager
def monitoring(lab, *routers):
    """Switches enforcement off on these routers for the block."""

    def switch(mode):
        for router in routers:
            with ControlSocket(lab.directory.file(router, ENGINE_SOCKET)) as engine:
                engine.write("passport.mode", mode)

    switch("monitor")
    try:
        yield
    finally:
        switch("enforce")


@contextmanager
def editing_bird(lab, router, *replacements):
    """Runs the router's BIRD on a changed config for the block. A replacement is a pattern and its text."""
    config = lab.directory.file(router, BIRD_CONFIG)
    original = changed = config.read_text()
    for pattern, text in replacements:
        changed, found = re.subn(pattern, text, changed, flags=re.S)
        assert found, pattern

    def load(text):
        config.write_text(text)
        assert "Reconfigur" in (answer := bird.ask(lab.layout.node(router), lab.directory, "configure")), (
            answer
        )

    load(changed)
    try:
        yield
    finally:
        load(original)


def engine_path(lab, router, address):
    """The AS path that the router's engine has for an address, or `none`."""
    return lab.read_handler(router, "passport.lookup", address).strip()


@contextmanager
def capturing(lab, node, peer, path, count, expression):
    """Waits at the end of the block until so many packets are in the file."""
    arguments = ["lab", "capture", node, peer, "--name", lab.name, "--count", str(count), "--out", str(path)]
    with subprocess.Popen([PASSGATE, *arguments, expression], stderr=subprocess.PIPE, text=True) as capture:
        try:
            assert "listening on" in capture.stderr.readline()
            yield
            assert capture.wait(PATIENCE) == 0
        finally:
            capture.kill()


def read_on_three_ports(lab, node, engine, config, variables, handler):
    """Starts a shipped config on interfaces of its own, and returns the words of one handler."""
    interfaces = "for n in 0 1 2; do ip link add eth$n up type veth peer name pg$n; ip link set pg$n up; done"
    command = engine.command(CONFIGS / config, variables, [handler])
    done = subprocess.run(
        [*lab.entry(node), "unshare", "--net", "sh", "-ec", f'{interfaces}; exec "$@" -q', "-", *command],
        env=os.environ | engine.environment(),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()
