"""The reservations that the vectors use, and frames that carry their codes."""

import hashlib
from dataclasses import dataclass, replace
from ipaddress import ip_network

from passgate.wire import model
from passgate.wire.keys import Key
from passgate.wire.model.fpac.cipher import CodeCipher
from passgate.wire.model.fpac.placement import code_of, with_code, without_code
from passgate.wire.model.frame import parse_frame
from vectors.world import DESTINATION, SOURCE, address, prefix

PROFILES = ("aes", "blowfish")
FAST = 10**12


@dataclass(frozen=True)
class Table:
    """An FpacState."""

    reservations: tuple
    protocol: int = 253

    def model(self):
        return model.FpacState(self.reservations, self.protocol)

    def lines(self):
        return "version 1\n" + "".join(map(_line, self.reservations))


def _line(terms):
    words = {name: getattr(terms, name) for name in ("to", "rate", "burst")}
    if terms.secrets:
        words |= {f"secret{epoch}": key.raw.hex() for epoch, key in terms.secrets.items()}
        words |= {"profile": terms.profile, "senders": terms.senders}
    if terms.send is not None:
        words |= {"send": terms.send, "tag": terms.tag, "count": terms.count}
    valued = " ".join(f"{name}={value}" for name, value in words.items() if value is not None)
    flags = (" attached" if terms.attached else "") + ("" if terms.secrets else " open")
    return f"reserve {terms.source} {terms.number} {valued}{flags}\n"


def reservation(version, host, number=None, *, to=DESTINATION, epochs=(0, 1), rate=FAST, **terms):
    """For one host of SOURCE. Without epochs it is open."""
    number = host if number is None else number
    secrets = {
        e: Key(hashlib.sha256(f"{version} {host} {number} {e}".encode()).digest()[:16]) for e in epochs
    }
    source, destinations = ip_network(address(SOURCE, version, host)), ip_network(prefix(to, version))
    return model.Reservation(source, number, destinations, rate, secrets=secrets, **terms)


def sender(terms):
    return str(terms.source.network_address)


def coded(data, terms, count=0, *, epoch=0, tag=0):
    """As the sender stamps it, whatever its size."""
    state = model.FpacState([replace(terms, send=epoch, tag=tag, count=count)])
    outcome = model.fpac_stamp(data, state, mtu=65535)
    assert outcome.reason == "fpac_stamped"
    return outcome.emitted[0][1]


def positioned(data, terms, position, *, epoch=0, tag=0):
    """With an authentic, unattached code for a chosen position."""
    cipher = CodeCipher(terms.secrets[epoch], terms.profile, terms.senders)
    block = cipher.seal(b"four", tag, position, None)
    return recoded(coded(data, terms, epoch=epoch), nonce=b"four", block=block)


def code_in(data):
    return code_of(parse_frame(data).packet)


def carrying(data, code):
    parsed = parse_frame(data)
    return parsed.carrying(with_code(parsed.packet, code))


def recoded(data, **fields):
    parsed = parse_frame(data)
    return carrying(parsed.carrying(without_code(parsed.packet)), replace(code_in(data), **fields))
