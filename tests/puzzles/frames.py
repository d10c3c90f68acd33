"""Requests and payments as frames, from Scapy and the Python library, and runs of the elements over them."""

from pathlib import Path

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapWriter

from passgate.lan.puzzles.payment import pay
from passgate.wire.lan.puzzle import Request, Scheme
from support.workbench import read_capture, write_config

CLIENT_ETHERNET, SERVER_ETHERNET = "02:00:00:00:00:01", "02:00:00:00:00:02"
ETHERNET = Ether(src=CLIENT_ETHERNET, dst=SERVER_ETHERNET)
ENDS = {4: (("192.0.2.9", 4000), ("192.0.2.1", 53)), 6: (("2001:db8::9", 4000), ("2001:db8::1", 53))}
BEACONS = [bytes([number]) * 32 for number in (1, 2, 3)]


def request(data, family=4):
    return Request(data, *ENDS[family])


def handshake(number, destination="ff:ff:ff:ff:ff:ff"):
    """A frame of a handshake's size, which is all that the elements know of one."""
    header = bytes(Ether(src=CLIENT_ETHERNET, dst=destination, type=0x88B5))
    return Request((header + b"\1\1" + number.to_bytes(4)).ljust(290, b"\xaa"))


def datagram(source, destination, message, ethernet=ETHERNET):
    ip = (
        IPv6(src=source[0], dst=destination[0])
        if ":" in source[0]
        else IP(src=source[0], dst=destination[0], id=0)
    )
    return bytes(ethernet / ip / UDP(sport=source[1], dport=destination[1]) / message)


def frame(asked, payment=None, padding=0):
    message = payment.attach(asked.data, padding) if payment else asked.data
    return datagram(asked.client, asked.server, message) if asked.client else message


def paid(asked, difficulty=1024, scheme=Scheme.SQRT, padding=0, **salt):
    return frame(asked, pay(asked, scheme, difficulty, **salt), padding)


def alert_frame(asked, alert):
    back = Ether(src=SERVER_ETHERNET, dst=CLIENT_ETHERNET)
    if asked.client:
        return datagram(asked.server, asked.client, alert.encode(), back)
    back.type = 0x88B6
    return bytes(back) + alert.encode()


def write_timed(path, frames):
    """Each frame comes a millisecond after the last, and a number among them is a pause in seconds."""
    with RawPcapWriter(str(path), linktype=1) as writer:
        writer.write_header(None)
        now = 1000 * 10**6
        for item in frames:
            now += 1000 if isinstance(item, bytes) else round(item * 10**6)
            if isinstance(item, bytes):
                writer.write_packet(item, sec=now // 10**6, usec=now % 10**6)


class Guarded:
    """What a guard made of some frames, by their own clock."""

    def __init__(self, engine, arguments, frames):
        write_timed("in.pcap", frames)
        config = f"""require(passgate);
            FromDump(in.pcap, STOP true) -> guard :: PuzzleGuard({arguments}, CLOCK packets, TRACE trace)
                -> ToDump(served.pcap, SNAPLEN 0);
            guard[1] -> ToDump(alerts.pcap, SNAPLEN 0);"""
        names = [f"guard.{name}" for name in ("served", "length", "evicted", "expired", "price")]
        read = engine.run(write_config(config), handlers=names)
        self.gauges = {name.removeprefix("guard."): int(value) for name, value in read.items()}
        self.reasons = [reason.removeprefix("puzzle_") for reason in Path("trace").read_text().split()]
        self.served, self.alerts = read_capture("served.pcap"), read_capture("alerts.pcap")


def sources(batches, into):
    """A source for each batch of frames, `sN`, which starts when its `active` handler is written."""
    for number, frames in enumerate(batches):
        write_timed(f"{number}.pcap", frames)
    return "".join(f"s{n} :: FromDump({n}.pcap, ACTIVE false) -> {into};\n" for n in range(len(batches)))
