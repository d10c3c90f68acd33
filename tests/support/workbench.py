"""A directory in which a test writes configs and captures, and runs them on one engine."""

import contextlib
import os
import subprocess
from pathlib import Path

from scapy.utils import RawPcapReader, RawPcapWriter

from passgate.dataplane.controlsocket import ControlSocket
from support.waiting import wait_until


def write_capture(path, frames):
    with RawPcapWriter(str(path), linktype=1) as writer:
        writer.write_header(None)
        for number, frame in enumerate(frames, 1):
            writer.write_packet(frame, sec=number, usec=0)


def read_capture(path):
    with RawPcapReader(str(path)) as reader:
        return [frame for frame, _ in reader]


def write_config(text, name="test.click"):
    Path(name).write_text(text)
    return Path(name)


def connect(path="control"):
    def attempt():
        with contextlib.suppress(ConnectionError):
            return ControlSocket(path)

    return wait_until(attempt)


@contextlib.contextmanager
def running(engine, text, prefix=()):
    """Runs a config in the current directory, and gives its process and a connection to it."""
    config = write_config(text + "\nControlSocket(UNIX, control);")
    with subprocess.Popen(
        [*prefix, *engine.command(config)], env=os.environ | engine.environment(config)
    ) as process:
        try:
            with connect() as control:
                yield process, control
        finally:
            process.kill()


def veth_pair(setup=""):
    """A command prefix: a namespace that ends with the command, and holds a silent link from near to far."""
    script = f"""set -e
        echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6 || true
        ip link add near type veth peer name far
        ip link set near up; ip link set far up; {setup}
        exec "$@" """
    return ["unshare", "--net", "sh", "-c", script, "sh"]


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
