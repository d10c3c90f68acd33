"""Reading captures as people have them."""

import gzip
import io
import struct
from contextlib import suppress
from random import Random

import pytest

from passgate.dataplane.pcap.reader import Reader, Record
from passgate.errors import UserError
from pcap.captures import SECOND, block, interface, packet, pcap, section

START = SECOND * 10**9
FRAMES = [b"the first frame", b"the second one.."]
PCAPNG = section() + interface(1) + b"".join(map(packet, FRAMES))


def reader_of(data):
    return Reader(io.BufferedReader(io.BytesIO(data)), "x.pcap")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("nanoseconds", [False, True])
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_pcap(order, nanoseconds, wrap):
    reader = reader_of(wrap(pcap(FRAMES, 113, order, nanoseconds, snap=15)))
    first = START + (123 if nanoseconds else 123000)
    assert list(reader) == [Record(first, 113, FRAMES[0], 0), Record(first + 10**9, 113, FRAMES[1][:15], 1)]
    assert (reader.count, reader.nanoseconds, reader.truncated) == (2, nanoseconds, False)


def test_pcapng_with_sections_interfaces_and_every_kind_of_packet():
    reader = reader_of(
        section()
        + interface(1, snap=5)
        + interface(101, resolution=9)
        + block(4, b"names, which are passed over")
        + packet(b"micro", 0, SECOND * 10**6 + 1)
        + packet(b"nano", 1, START + 1)
        + block(3, struct.pack("<I", 9) + b"simpl")
        + block(2, struct.pack("<HH4I", 1, 7, 0, 5, 3, 3) + b"old")
        + section(">")
        + interface(113, ">", resolution=0x81, offset=SECOND)
        + packet(b"halves", 0, 3, ">")
    )
    assert list(reader) == [
        Record(START + 1000, 1, b"micro"),
        Record(START + 1, 101, b"nano"),
        Record(0, 1, b"simpl", 4),
        Record(5, 101, b"old"),
        Record(START + 1_500_000_000, 113, b"halves"),
    ]
    assert reader.nanoseconds


@pytest.mark.parametrize(("data", "last"), [(pcap(FRAMES), 32), (PCAPNG, 48)])
def test_a_cut_anywhere_in_the_last_packet_is_reported(data, last):
    for cut in range(1, last + 1):
        reader = reader_of(data[:-cut])
        assert [record.data for record in reader] == FRAMES[:1]
        assert reader.truncated == (cut < last)


def test_a_cut_gzip_stream_is_reported():
    reader = reader_of(gzip.compress(pcap([Random(1).randbytes(60000)] * 2), 0)[:-30000])
    assert (len(list(reader)), reader.truncated) == (1, True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"just some text", "not a pcap or pcapng file"),
        (pcap([])[:20], "ends inside its header"),
        (b"\x1f\x8b not quite gzip", "gzip"),
        (gzip.compress(pcap(FRAMES))[:-8] + bytes(8), "after 2 packets: gzip: CRC"),
        (pcap(FRAMES) + struct.pack("<4I", 0, 0, 1 << 31, 0), "after 2 packets: a packet claims 2147483648"),
        (PCAPNG + struct.pack("<3I", 6, 1 << 31, 0), "a block claims 2147483648"),
        (PCAPNG + struct.pack("<3I", 6, 12, 16), "lengths differ"),
        (PCAPNG + block(6, b""), "too short"),
        (PCAPNG + block(6, struct.pack("<5I", 0, 0, 0, 9, 9)), "longer than its block"),
        (PCAPNG + packet(b"x", 1), "interface 1 is not described"),
        (PCAPNG + packet(b"x", 0, 1 << 63), "timestamp"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(data, cause):
    with pytest.raises(UserError, match=f"^x.pcap .*{cause}"):
        list(reader_of(data))


def test_random_damage_raises_nothing_but_a_user_error():
    rng, survived = Random(1), 0
    for _ in range(3000):
        data = bytearray(rng.choice((PCAPNG, pcap(FRAMES), gzip.compress(PCAPNG, mtime=0))))
        data[rng.randrange(len(data))] = rng.getrandbits(8)
        with suppress(UserError):
            survived += len(list(reader_of(data))) > 0
    assert 0 < survived < 3000
