"""The key hierarchy against SCION's known answers, and the epochs."""

from collections import Counter
from ipaddress import ip_address

import pytest

from passgate.wire.piskes.epochs import Epoch, Schedule, pair_hash
from passgate.wire.piskes.hierarchy import DNS, GENERIC, SCMP, MasterSecret, parse_as

EPOCH = Epoch(0, 1)
AS = 0x0001FF0000000112
SOURCE, DESTINATION = ip_address("127.0.0.2"), ip_address("127.0.0.1")
FIRST = MasterSecret(bytes.fromhex("00010203040506070001020304050607"))
SECOND = MasterSecret(bytes.fromhex("000102030405060711"))


def test_scions_secret_value_and_first_level():
    assert FIRST.secret_value(GENERIC, EPOCH).raw.hex() == "c3b4843c990314f9ac554f9b781cdeb7"
    assert FIRST.secret_value(SCMP, EPOCH).level1(AS).raw.hex() == "a823f5b956de7c0cbc5a6942f5b6fc10"


@pytest.mark.parametrize(
    ("protocol", "as_host", "host_as", "host_host"),
    [
        (
            1,
            "b5a756caa2e030f3a2b6dbfb03e03eb0",
            "4cca42cd61ec9f84802b65f7774e9854",
            "164fc8460825bc1abf88b4689c70f559",
        ),
        (
            10000,
            "2bc8fbb9455531a804cf7fd5e5e512a4",
            "3341fe339ec9492dd15509ce3a08b960",
            "f7f4d42ced8b7d040be51b2f6837f886",
        ),
    ],
)
def test_scions_second_level(protocol, as_host, host_as, host_host):
    level1 = SECOND.secret_value(protocol, EPOCH).level1(AS)
    assert level1.as_host(protocol, DESTINATION).raw.hex() == as_host
    assert level1.host_as(protocol, SOURCE).raw.hex() == host_as
    assert level1.host_host(protocol, SOURCE, DESTINATION).raw.hex() == host_host


def test_no_as_is_handed_a_protocols_secret():
    """In the paper, the protocol "QUIC" and AS 1364543811 are the same input."""
    general = FIRST.secret_value(GENERIC, EPOCH)
    for protocol in (SCMP, DNS):
        assert general.level1(protocol).raw != FIRST.secret_value(protocol, EPOCH).raw


def test_a_mapped_address_is_the_ipv4_host():
    level1 = FIRST.secret_value(DNS, EPOCH).level1(AS)
    assert level1.as_host(DNS, ip_address("::ffff:127.0.0.1")) == level1.as_host(DNS, DESTINATION)
    assert level1.as_host(DNS, ip_address("7f00:1::")) != level1.as_host(DNS, DESTINATION)


def test_keys_print_redacted():
    value = FIRST.secret_value(DNS, EPOCH)
    level1 = value.level1(AS)
    host_as = level1.host_as(DNS, SOURCE)
    keys = [FIRST, value, level1, host_as, level1.as_host(DNS, SOURCE), host_as.host_host(SOURCE)]
    assert len({type(key) for key in keys}) == 6
    assert [f"{key} {key!r}" for key in keys] == [
        " ".join([f"{type(k).__name__}(redacted)"] * 2) for k in keys
    ]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("64500", 64500),
        ("010", 10),
        ("0x0001ff0000000112", AS),
        ("1-ff00:0:112", AS),
        ("1-64500", 2**48 + 64500),
    ],
)
def test_as_numbers(text, number):
    assert parse_as(text) == number


@pytest.mark.parametrize(
    "text", ["", "-1", str(2**64), "0x", "1_0", "65536-1", "1-4294967296", "1-ff00:0", "٣"]
)
def test_what_is_no_as_number(text):
    with pytest.raises(ValueError, match="not a 64-bit number"):
        parse_as(text)


def test_the_pair_hash_is_splitmix64():
    """Its published first outputs from the seed 0 are those of one, two and three steps."""
    assert [pair_hash(steps, 0) for steps in (1, 2, 3)] == [0xE220A839, 0x6E789E6A, 0x06C45D18]


def test_offsets_spread_over_the_day():
    hours = Counter(Schedule(64500).offset(subject) // 3600 for subject in range(1, 24_001))
    assert len(hours) == 24
    assert all(880 < count < 1120 for count in hours.values())


def test_a_pair_changes_key_at_its_own_offset():
    schedule = Schedule(1, 1000)
    assert schedule.offset(0) == 0xE220A839 % 1000 == 33
    assert [schedule.index(0, time) for time in (5032.9, 5033, 6032, 6033)] == [4, 5, 5, 6]
    assert (schedule.epoch(5), schedule.validity(0, 5)) == ((5000, 6000), (5033, 6033))


@pytest.mark.parametrize("length", [2, 7, 100])
def test_the_values_in_use_serve_every_pair(length):
    schedule = Schedule(64500, length)
    for now in range(1000, 1000 + length):
        needed = {schedule.index(subject, now + skew) for subject in range(50) for skew in range(-5, 6)}
        assert needed <= set(schedule.in_use(now))
