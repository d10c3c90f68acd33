"""Runs CounterFlooding on frames that carry their own times, in microseconds."""

from dataclasses import dataclass
from pathlib import Path

from scapy.utils import RawPcapReader, RawPcapWriter

from passgate.wire.lan.counterflood import wrap
from support.workbench import write_config

MS = 1000
SECOND = 1000 * MS
START = 100 * SECOND
OWN, PEER = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
REQUEST, REPLY = 1, 2


def handshake(number, kind=REQUEST, source=PEER, to=b"\xff" * 6, sought=0):
    """As long as a real one. The number is its nonce."""
    fields = bytes([0x88, 0xB5, 1, kind, 0, 1]) + sought.to_bytes(4) + bytes(8) + number.to_bytes(16)
    return (to + source + fields).ljust(290, b"s")


_FORGERY = wrap(handshake(0))
_NONCE = slice(42, 58)


def forged(number):
    """The same as wrap(handshake(number)), without Scapy's cost."""
    return _FORGERY[: _NONCE.start] + number.to_bytes(16) + _FORGERY[_NONCE.stop :]


def other(source):
    """Not a handshake. It lets time pass in its direction."""
    return PEER + source + b"\x08\x00" + bytes(46)


@dataclass
class Result:
    to_host: list  # of (time, frame), without the frames that only let time pass
    to_wire: list
    received: dict  # reasons
    sent: dict
    stats: dict


def counts(text):
    return {name: int(count) for name, count in map(str.split, text.splitlines())}


def write_timed(path, events):
    with RawPcapWriter(path, linktype=1) as writer:
        writer.write_header(None)
        for time, frame in sorted(events, key=lambda event: event[0]):
            writer.write_packet(frame, sec=(START + time) // SECOND, usec=(START + time) % SECOND)


def read_timed(path):
    with RawPcapReader(path) as reader:
        timed = [(about.sec * SECOND + about.usec - START, frame) for frame, about in reader]
    return [(time, frame) for time, frame in timed if frame not in (other(OWN), other(PEER))]


def simulate(engine, events, settings, mtu=1500):
    """Frames from OWN are the host's. All others come from the wire."""
    write_timed("in.pcap", events)
    # FastClick's Classifier reorders a batch by port, so the frames go one at a time.
    config = f"""require(library counter-flooding.click);
        defence :: CounterFlooding(MTU {mtu}, CLOCK packets, SEED 1, {settings});
        FromDump(in.pcap, STOP true{", BURST 1" * (engine.name == "fastclick")})
            -> whose :: Classifier(6/{OWN.hex()}, -);
        whose[1] -> [0]defence[0] -> ToDump(host.pcap, NANO false);
        whose[0] -> [1]defence[1] -> ToDump(wire.pcap, NANO false);"""
    handlers = ["defence/receive.reasons", "defence/send.reasons", "defence/state.stats"]
    values = engine.run(write_config(config), handlers=handlers)
    result = Result(
        read_timed("host.pcap"), read_timed("wire.pcap"), *(counts(values[it]) for it in handlers)
    )
    Path("in.pcap").unlink()
    return result
