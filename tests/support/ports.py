"""Ports that stay free until a test's server binds them.

One that the kernel chose could go to any other socket in the meantime. So these lie below the kernel's
range, in a block that each process has to itself.
"""

import atexit
import itertools
import socket
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path

BLOCK = 500


@cache
def _own_ports():
    """The block's first port marks it as taken, for as long as the process lives."""
    kernels_first = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    marker = socket.socket()
    atexit.register(marker.close)
    for first in range(kernels_first - BLOCK, 1024, -BLOCK):
        with suppress(OSError):
            marker.bind(("127.0.0.1", first))
            return itertools.cycle(range(first + 1, first + BLOCK))
    raise OSError(f"no block of {BLOCK} ports is free below net.ipv4.ip_local_port_range")


def free_port(address="127.0.0.1"):
    """Free for TCP and for UDP."""
    family = socket.AF_INET if ip_address(address).version == 4 else socket.AF_INET6
    for port in itertools.islice(_own_ports(), BLOCK):
        with socket.socket(family) as tcp, socket.socket(family, socket.SOCK_DGRAM) as udp, suppress(OSError):
            tcp.bind((str(address), port))
            udp.bind((str(address), port))
            return port
    raise OSError(f"{address} has no free port")
