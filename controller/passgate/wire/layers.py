"""The shim and the FPAC option for Scapy. Once imported, it dissects IP protocol 253 and option 30.

>>> packet = IP() / Passport(nonce=7, slots=[bytes(8)]) / UDP()
>>> IP(bytes(packet))[Passport].nh
17
>>> IP(bytes(IP(options=[FpacOption(number=7)])))[FpacOption].number
7
"""

from typing import Any

from scapy.fields import (
    BitField,
    ByteEnumField,
    ByteField,
    ConditionalField,
    FieldLenField,
    FieldListField,
    FlagsField,
    IntField,
    XStrFixedLenField,
    XStrLenField,
)
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption
from scapy.layers.inet6 import IPv6, IPv6ExtHdrHopByHop, _hbhoptcls
from scapy.packet import Packet, bind_layers

from passgate.wire import fpac_option
from passgate.wire.shim import DEFAULT_PROTOCOL, VERSION, slot_size

_NEXT_PROTOCOLS = {1: "ICMP", 4: "IPv4", 6: "TCP", 17: "UDP", 41: "IPv6", 58: "ICMPv6", 59: "none"}


def _slot_size(shim: Any) -> int:
    return slot_size(len(shim.slots) if shim.count is None else shim.count)


class Passport(Packet):
    """The shim. Scapy computes no MAC: the reference model does.

    Scapy sums a TCP or UDP checksum only directly under IP, so give a payload under a shim its own.
    """

    name = "Passport"
    fields_desc = [  # noqa: RUF012
        BitField("version", VERSION, 2),
        FlagsField("flags", 0, 6, "MFTSPD"),
        FieldLenField("count", None, count_of="slots", fmt="B"),
        ByteField("index", 0),
        ByteEnumField("nh", 59, _NEXT_PROTOCOLS),
        BitField("stamper", 0, 6),
        BitField("nonce", 0, 26),
        ConditionalField(IntField("seq", 0), lambda shim: bool(shim.flags.S)),
        XStrFixedLenField("mac", bytes(8), 8),
        FieldListField(
            "slots",
            [],
            XStrFixedLenField("slot", b"", length_from=_slot_size),
            count_from=lambda shim: shim.getfieldval("count"),
        ),
    ]

    def add_payload(self, payload: Packet | bytes) -> None:
        super().add_payload(payload)
        # ICMPv6 and the extension headers tell only IPv6 their numbers.
        if not self.overloaded_fields:
            self.overloaded_fields = self.payload.overload_fields.get(IPv6, {})

    def default_payload_class(self, payload: bytes) -> type[Packet]:
        # ICMPv6 and the extension headers are many classes, among which only IPv6 knows how to choose.
        if isinstance(self.underlayer, IPv6 | IPv6ExtHdrHopByHop):
            return IPv6(nh=self.nh).guess_payload_class(payload)
        return super().default_payload_class(payload)


def _code_fields(length: str, uncounted: int) -> list[Any]:
    """The fields after the type. The length leaves out `uncounted` bytes of the option."""
    return [
        FieldLenField(length, None, length_of="block", fmt="B", adjust=lambda _, size: size + 8 - uncounted),
        BitField("version", fpac_option.VERSION, 2),
        BitField("epoch", 0, 1),
        BitField("number", 0, 13),
        XStrFixedLenField("nonce", bytes(4), 4),
        XStrLenField("block", bytes(16), length_from=lambda code: code.getfieldval(length) + uncounted - 8),
    ]


class FpacOption(IPOption):
    """The FPAC code as an IPv4 option."""

    name = "FPAC"
    fields_desc = [  # noqa: RUF012
        BitField("copy_flag", 0, 1),
        BitField("optclass", 0, 2),
        BitField("option", fpac_option.OPTION_TYPE, 5),
        *_code_fields("length", 0),
    ]


class FpacHopByHopOption(Packet):
    """The FPAC code as an IPv6 hop-by-hop option."""

    name = "FPAC"
    fields_desc = [ByteField("otype", fpac_option.OPTION_TYPE), *_code_fields("optlen", 2)]  # noqa: RUF012

    def alignment_delta(self, position: int) -> int:
        return 0

    def extract_padding(self, rest: bytes) -> tuple[bytes, bytes]:
        return b"", rest


def bind_protocol(protocol: int) -> None:
    """Makes Scapy read this IP protocol as the shim, and use it for the shims that it builds."""
    bind_layers(IP, Passport, frag=0, proto=protocol)
    bind_layers(IPv6, Passport, nh=protocol)
    bind_layers(IPv6ExtHdrHopByHop, Passport, nh=protocol)


_hbhoptcls[fpac_option.OPTION_TYPE] = FpacHopByHopOption  # Scapy has no public way to register one
bind_protocol(DEFAULT_PROTOCOL)
bind_layers(Passport, ICMP, nh=1)
bind_layers(Passport, IP, nh=4)
bind_layers(Passport, TCP, nh=6)
bind_layers(Passport, UDP, nh=17)
bind_layers(Passport, IPv6, nh=41)
