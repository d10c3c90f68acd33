from dataclasses import replace
from ipaddress import ip_address

import pytest

from passgate.wire.attribute import ForeignAttributeError, KeyAttribute, MalformedAttributeError
from passgate.wire.keys import PublicValue

NEW, OLD = PublicValue(b"n" * 32), PublicValue(b"o" * 32)
FULL = KeyAttribute(4200000002, 0x6553F100, 1, NEW, OLD, ip_address("192.0.2.1"), ip_address("2001:db8::1"))
FULL_BYTES = (
    b"PGKY"
    + bytes.fromhex("01 03 0000 fa56ea02 6553f100")
    + NEW.raw
    + OLD.raw
    + bytes.fromhex("c0000201 20010db8000000000000000000000001")
)
BARE = KeyAttribute(7, 9, 0, NEW)
BARE_BYTES = b"PGKY" + bytes.fromhex("01 00 0000 00000007 00000009") + NEW.raw + bytes(52)


@pytest.mark.parametrize(("attribute", "value"), [(FULL, FULL_BYTES), (BARE, BARE_BYTES)])
def test_layout(attribute, value):
    assert attribute.encode() == value
    assert KeyAttribute.decode(value) == attribute


def test_values_go_by_parity():
    assert FULL.values == {1: NEW, 0: OLD}
    assert BARE.values == {0: NEW}


def test_room_for_later_use_is_ignored():
    assert KeyAttribute.decode(FULL_BYTES[:5] + b"\xff\xff\xff" + FULL_BYTES[8:] + b"more") == FULL


@pytest.mark.parametrize("value", [b"", b"PGKY", b"XGKY" + FULL_BYTES[4:], b"PGKY\x02" + FULL_BYTES[5:]])
def test_foreign(value):
    with pytest.raises(ForeignAttributeError):
        KeyAttribute.decode(value)


def test_cut_short():
    with pytest.raises(MalformedAttributeError):
        KeyAttribute.decode(FULL_BYTES[:-1])


@pytest.mark.parametrize(
    "text", ["0.0.0.1", "127.0.0.1", "169.254.0.1", "240.0.0.1", "::1", "fe80::1", "ff02::1"]
)
def test_an_endpoint_that_would_fail_the_data_planes_whole_commit(text):
    endpoint = ip_address(text)
    attribute = replace(FULL, **{f"endpoint{endpoint.version}": endpoint})
    with pytest.raises(MalformedAttributeError):
        KeyAttribute.decode(attribute.encode())
