"""Captures, what `pcap explain` reads of their packets, and the reference model's reading of frames."""

import gzip
import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from fuzz.python.inputs import file_of, from_tests, word_of
from fuzz.python.parsers import Parsers, never_refused
from passgate.dataplane.pcap import headers, links
from passgate.dataplane.pcap.clock import Clock
from passgate.dataplane.pcap.explain import explain
from passgate.dataplane.pcap.judge import INBOUND, Judged, Origin
from passgate.dataplane.pcap.on_path import OnPath
from passgate.dataplane.pcap.path import CapturePath
from passgate.dataplane.pcap.reader import Reader, Record
from passgate.dataplane.pcap.writer import write_pcap
from passgate.errors import UserError
from passgate.inputs import open_bytes
from passgate.wire import model
from passgate.wire.model.fpac.placement import code_of, with_code, without_code
from passgate.wire.model.frame import parse_frame
from passgate.wire.model.stamped import Stamped, without_shim
from passgate.wire.shim import DEFAULT_PROTOCOL

PARSERS = Parsers()
_SCENARIO = OnPath(CapturePath.parse("1,2,3"), 1, seed=1)
_world = from_tests("vectors.world")


@cache
def _frames() -> list[bytes]:
    """One of the corpus for each reason in each family."""
    corpus = from_tests("vectors.corpus").CORPUS
    return list({(it.reason, it.description[:4]): it.frame for it in corpus if len(it.frame) < 400}.values())


def _captures() -> Iterator[bytes]:
    made = from_tests("pcap.captures")
    frames = [it for it in _frames() if not isinstance(parse_frame(it), str)][::20]
    shapes = {1: bytes, 113: made.cooked, 276: made.cooked_v2, 101: made.raw, 0: made.loopback("little", 30)}
    for link_type, shape in shapes.items():
        yield made.pcap([shape(it) for it in frames], link_type)
    yield gzip.compress(made.pcap(frames, order=">", nanoseconds=True, snap=60), mtime=0)
    for order in "<>":
        head = made.section(order) + made.interface(1, order) + made.interface(101, order, 9, 5)
        yield head + made.packet(frames[0], order=order) + made.packet(made.raw(frames[1]), 1, order=order)
    yield made.section() + made.interface(1) + made.block(3, len(frames[0]).to_bytes(4, "little") + frames[0])


def _records(data: bytes) -> list[Record]:
    with open_bytes(file_of(data)) as (stream, name):
        return list(Reader(stream, name))


def _explain(time: int, link_type: int, data: bytes) -> None:
    header, ether_type, body = links.split_link(link_type, data)
    assert header + body == data
    links.sender(link_type, header)
    version, at = headers.find_ip(ether_type, body)
    headers.has_wrong_checksum(body, version, at)
    if version:
        parities = bytes(headers.shim_parities(body, version, at) or headers.Parities())
        addresses = headers.addresses(body, version, at)
        packet = Judged(time, len(body), INBOUND, *addresses, Origin(1), parities, "transit_ok")
        [explained] = explain([packet], _SCENARIO, frozenset())
        assert explained["source"] and explained["destination"]


@PARSERS.add(_captures, UserError)
def capture(data: bytes) -> None:
    records, clock, copy = _records(data), Clock(), io.BytesIO()
    write_pcap(copy, links.ETHERNET, records, nanoseconds=True)
    with never_refused():
        assert _records(copy.getvalue()) == [it._replace(link_type=links.ETHERNET) for it in records]
    for time, link_type, frame, _ in records[:16]:
        assert clock.read(time) >= 0
        if links.is_known(link_type):
            _explain(time, link_type, frame)


@cache
def _state(asn: int) -> Any:
    """With no replay filter, what one keeps from frame to frame decides no round trip."""
    return _world.Router(asn).model()


@PARSERS.add(_frames)
def frame(data: bytes) -> None:
    _explain(0, links.ETHERNET, data)
    model.check_capture(data)
    if isinstance(parsed := parse_frame(data), str):
        return
    assert parsed.carrying(parsed.packet) == data
    packet = parsed.packet.with_checksum()
    if code := code_of(packet):
        assert without_code(with_code(bare := without_code(packet), code)).payload == bare.payload
    data, source = parsed.carrying(packet), _state(_world.SOURCE)
    model.check_source(data, source)
    model.repair(data, source, 1400)
    model.fpac_strip(data, model.FpacState([]))
    stamping = model.stamp(data, source, 300)
    sent = stamping.emitted[0][1]
    if stamping.reason == "shim":
        outer = parse_frame(sent)
        assert not isinstance(outer, str)
        if stamped := Stamped.parse(outer.packet, DEFAULT_PROTOCOL):
            assert without_shim(stamped.outer, stamped.shim) == packet
    for asn, neighbor in (_world.TRANSIT, _world.LEGACY), (_world.DESTINATION, _world.LAST):
        [(_, onward)] = model.verify(sent, _state(asn), model.Port(neighbor)).emitted
        model.strip(onward, _state(asn))


@PARSERS.add(lambda: [b"64500,~64501,64502,64503 64502", b"1,2,3,2,~4 2:2"], UserError)
def path_and_position(data: bytes) -> None:
    text, _, at = word_of(data).rpartition(" ")
    path = CapturePath.parse(text)
    with suppress(UserError):
        assert path.routes(path.position(at))
