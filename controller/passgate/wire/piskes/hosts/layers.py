"""Scapy layers, for reading captures and for making packets by hand."""

from scapy.fields import (
    BitField,
    ByteField,
    FlagsField,
    IntField,
    ShortField,
    XIntField,
    XStrFixedLenField,
)
from scapy.packet import Packet


class HostAuthenticator(Packet):
    """The start of a carrier's payload. No port marks it, so dissect it by hand."""

    name = "PISKES host authenticator"
    fields_desc = [  # noqa: RUF012
        XIntField("magic", 0xD7504B01),
        XStrFixedLenField("mac", bytes(16), 16),
        FlagsField("flags", 0, 8, ["own", "translated", "sealed"]),
        ByteField("proto", 17),
        BitField("milliseconds", 0, 48),
        IntField("asn", 0),
        XIntField("nonce", 0),
    ]


class ErrorAuthenticator(Packet):
    """The last 40 bytes of a signed error."""

    name = "PISKES error authenticator"
    fields_desc = [  # noqa: RUF012
        ShortField("len", 40),
        ByteField("class_number", 0xF7),
        ByteField("class_type", 1),
        XStrFixedLenField("mac", bytes(16), 16),
        BitField("milliseconds", 0, 48),
        ShortField("nonce", 0),
        IntField("asn", 0),
        XIntField("word", 0),
        ShortField("port", 0),
        ShortField("covered", 0),
    ]
