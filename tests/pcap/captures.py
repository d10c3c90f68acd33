"""Small capture files in each format that people have, and a way to run the command on them."""

import json
import struct
import subprocess
import sys
from pathlib import Path

from scapy.utils import RawPcapReader

PASSGATE = Path(sys.executable).with_name("passgate")
SECOND = 1_700_000_000


def pcap(frames, link_type=1, order="<", nanoseconds=False, snap=65535):
    """Frame n is stamped n seconds and 123 ticks after SECOND."""
    data = struct.pack(order + "IHH8xII", 0xA1B23C4D if nanoseconds else 0xA1B2C3D4, 2, 4, snap, link_type)
    for n, frame in enumerate(frames):
        data += struct.pack(order + "IIII", SECOND + n, 123, len(frame[:snap]), len(frame)) + frame[:snap]
    return data


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link_type, order="<", resolution=None, offset=None, snap=0):
    options = struct.pack(order + "HH", 2, 5) + b"eth10\0\0\0"
    if resolution is not None:
        options += struct.pack(order + "HHB3x", 9, 1, resolution)
    if offset is not None:
        options += struct.pack(order + "HHq", 14, 8, offset)
    return block(1, struct.pack(order + "H2xI", link_type, snap) + options + bytes(4), order)


def packet(frame, number=0, ticks=SECOND * 10**6, order="<"):
    fields = (number, ticks >> 32, ticks & 0xFFFFFFFF, len(frame), len(frame))
    return block(6, struct.pack(order + "5I", *fields) + frame, order)


def cooked(data):
    return b"\0\4\0\1\0\6" + data[6:12] + b"\0\0" + data[12:]


def cooked_v2(data):
    return data[12:14] + b"\0\0\0\0\0\2\0\1\4\6" + data[6:12] + b"\0\0" + data[14:]


def raw(data):
    return data[14:]


def loopback(order, ipv6):
    return lambda data: (2 if data[14] >> 4 == 4 else ipv6).to_bytes(4, order) + data[14:]


def read_back(path):
    """The link type, and each frame with its metadata, by Scapy's reader."""
    with RawPcapReader(str(path)) as reader:
        return reader.linktype, list(reader)


def frames_in(path):
    return [frame for frame, _ in read_back(path)[1]]


def passgate(*arguments, **options):
    return subprocess.run(
        [PASSGATE, "pcap", *map(str, arguments)], capture_output=True, timeout=60, **options
    )


def report(*arguments, **options):
    done = passgate(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
