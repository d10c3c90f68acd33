"""Counter-flooding's envelope and reasons, as docs/counter-flooding.md gives them."""

from scapy.fields import ByteField, FieldLenField, MACField, StrLenField, XShortField
from scapy.layers.l2 import Ether
from scapy.packet import Packet

ETHER_TYPE = 0x88B5
BROADCAST = "ff:ff:ff:ff:ff:ff"
ETHERNET_BYTES = 14

REASONS = {
    "flood_other": "passed",
    "flood_calm": "passed",
    "flood_queued": "passed",
    "flood_copy": "dropped",
    "flood_bare": "dropped",
    "flood_unicast": "dropped",
    "flood_unpadded": "dropped",
    "flood_malformed": "dropped",
    "flood_once": "passed",
    "flood_started": "passed",
    "flood_too_soon": "passed",
    "flood_backlog": "passed",
    "flood_too_big": "dropped",
}


class Envelope(Packet):
    name = "Counter-flooding envelope"
    fields_desc = [  # noqa: RUF012
        ByteField("version", 1),
        ByteField("kind", 16),
        FieldLenField("length", None, length_of="content"),
        MACField("destination", BROADCAST),
        XShortField("ether_type", ETHER_TYPE),
        StrLenField("content", b"", length_from=lambda envelope: envelope.length),
    ]


def wrap(frame: bytes, mtu: int = 1500) -> bytes:
    """The Ethernet frame in its envelope."""
    inner = Ether(frame[:ETHERNET_BYTES])
    envelope = Envelope(destination=inner.dst, ether_type=inner.type, content=frame[ETHERNET_BYTES:])
    outer = Ether(dst=BROADCAST, src=inner.src, type=ETHER_TYPE) / envelope
    return bytes(outer).ljust(ETHERNET_BYTES + mtu, b"\0")
