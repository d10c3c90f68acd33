"""Seeded mutations of a scene's vectors. Most mend the checksums, so that they reach the late rules."""

import os
import random
from dataclasses import replace
from ipaddress import ip_address

from passgate.wire.model.frame import parse_frame
from passgate.wire.model.ip import put
from passgate.wire.piskes.hierarchy import HOSTS
from passgate.wire.piskes.hosts.datagram import OWN, UDP, Payload
from passgate.wire.piskes.hosts.message import Message
from piskes.hosts import world as w

SEED = os.environ.get("PASSGATE_VECTOR_SEED", "1")
COUNT = int(os.environ.get("PASSGATE_MUTATIONS", "250"))

_TELLING = (0, 1, 2, 3, 4, 6, 8, 11, 17, 32, 43, 44, 51, 58, 60, 0x40, 0x44, 0x45, 0x46, 128, 129, 253, 255)


def mutations(scene, name):
    rng = random.Random(f"{SEED} {name}")
    frames = [vector.frame for vector in scene.vectors if vector.time == w.NOW]
    return [_mutate(rng, rng.choice(frames)) for _ in range(COUNT)]


def _scramble(rng, data):
    for _ in range(rng.choice((1, 1, 2, 4))):
        at = rng.randrange(min(len(data), rng.choice((12, 60, 140, 2000))) or 1)
        how = rng.randrange(8)
        if how == 0:
            data = data[:at]
        elif how == 1:
            data += rng.randbytes(rng.randrange(1, 50))
        else:
            data = put(data, at, bytes([rng.choice(_TELLING) if how < 5 else rng.randrange(256)]))
    return data


def _mutate(rng, data):
    how = rng.randrange(10)
    frame = parse_frame(data)
    packet = frame.packet
    if how == 0:
        return _scramble(rng, data).ljust(14, b"\0")
    if how == 1:
        return data[:12] + b"\x81\0\0\7" * rng.choice((1, 2, 9)) + data[12:] + bytes(rng.randrange(9))
    if how == 2:
        header = _scramble(rng, packet.header).ljust(40, b"\0")[: len(packet.header)]
        return frame.carrying(replace(packet, header=put(header, 0, packet.header[:1])).with_checksum())
    if how == 3:
        return frame.carrying(_with_options(packet))
    message = Message.of(packet)
    payload = Payload.parse(packet.payload[8:])
    if payload and how < 7:
        message = replace(message, data=packet.payload[:8] + bytes(_signed_again(rng, packet, payload)))
    else:
        message = replace(message, data=_scramble(rng, packet.payload))
    if message.protocol == UDP and len(message.data) >= 8:
        message = replace(message, data=put(message.data, 4, len(message.data).to_bytes(2)))
    changed = packet.with_payload(message.data) if packet.is_fragment else message.put_in(packet)
    return frame.carrying(changed)


def _with_options(packet):
    if packet.version == 4:
        return packet.with_header(packet.header + b"\1\1\1\0")
    return packet.with_header(put(packet.header, 6, b"\0") + bytes([packet.protocol, 0, 1, 4, 0, 0, 0, 0]))


def _signed_again(rng, packet, payload):
    """A peer has the key, and may put anything in a body."""
    protocol = rng.choice((payload.protocol, payload.protocol, rng.choice(_TELLING)))
    payload = replace(payload, protocol=protocol, body=_scramble(rng, payload.body), flags=rng.randrange(4))
    local = packet.destination
    if w.network_of(local) == w.PRIVATE:
        local = ip_address(w.address(packet.version, w.A, 9))
    issuer, subject = (packet.source, local) if payload.flags & OWN else (local, packet.source)
    key = w.first_level(w.network_of(issuer), w.network_of(subject), HOSTS, payload.milliseconds // 1000)
    return payload.signed(key.host_host(HOSTS, issuer, subject))
