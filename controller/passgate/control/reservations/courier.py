"""Seals and opens messages under the keys of the BGP exchange. Nothing unauthenticated gets past it."""

import secrets
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from passgate.control.keyring import KeyRing
from passgate.control.pair_cache import PairCache
from passgate.control.reservations.paths import Paths, Router
from passgate.wire import reservation as wire
from passgate.wire.keys import RESERVATION_SALT, KeyPair
from passgate.wire.reservation import Address, Answer, Header, Request

Send = Callable[[Address, Address, bytes], None]

# Few of the upgraded ASes ever exchange a message with us, so their keys are made on demand.
MAX_PAIRS = 4096


class Letter(NamedTuple):
    """An authentic message."""

    sender: Router
    our_address: Address
    header: Header
    message: Request | Answer


class Courier:
    def __init__(self, keys: KeyRing, paths: Paths, send: Send, counters: Counter[str]) -> None:
        self._keys = keys
        self._paths = paths
        self._send = send
        self._counters = counters
        self._pairs = PairCache(RESERVATION_SALT, MAX_PAIRS)

    def open(self, datagram: bytes, source: Address, destination: Address) -> Letter | None:
        """Every refusal is counted."""
        if len(datagram) > wire.MAX_MESSAGE_BYTES:
            self._counters["messages_oversized"] += 1
            return None
        try:
            header = Header.decode(datagram)
            sender = Router(header.sender_as, source)
            for_us = header.receiver_as == self._keys.identity.asn and self._paths.holds(sender)
            if for_us and (pair := self._pair(sender.asn, header.sender_parity, header.receiver_parity)):
                message = wire.unseal(pair.verify, datagram, source, destination)
                return Letter(sender, destination, header, message)
            self._counters["messages_no_key"] += 1
        except wire.MalformedMessageError:
            self._counters["messages_malformed"] += 1
        except wire.ForgedMessageError:
            self._counters["messages_forged"] += 1
        return None

    def ask(self, source: Address, router: Router, request: Request) -> bytes:
        """Returns the nonce that the answer must name. The values are those that we stamp with."""
        our_parity = self._keys.identity.stamp_parity
        attribute = self._keys.attribute(router.asn)
        return self._post(source, our_parity, router, attribute.parity if attribute else our_parity, request)

    def answer(self, letter: Letter, answer: Answer) -> None:
        header = letter.header
        self._post(letter.our_address, header.receiver_parity, letter.sender, header.sender_parity, answer)

    def _post(
        self, source: Address, our_parity: int, router: Router, its_parity: int, message: Request | Answer
    ) -> bytes:
        nonce = secrets.token_bytes(wire.NONCE_BYTES)
        header = Header(self._keys.identity.asn, our_parity, router.asn, its_parity, nonce)
        counter = "messages_failed"
        if pair := self._pair(router.asn, its_parity, our_parity):
            try:
                self._send(
                    source, router.address, wire.seal(pair.stamp, header, source, router.address, message)
                )
                counter = "messages_sent"
            except OSError:
                pass  # as good as lost on the way, and retried like that
        self._counters[counter] += 1
        return nonce

    def _pair(self, asn: int, its_parity: int, our_parity: int) -> KeyPair | None:
        identity = self._keys.identity
        if asn == identity.asn:  # a sibling has the same private values
            values = {parity: value.public for parity, value in identity.values.items()}
        else:
            attribute = self._keys.attribute(asn)
            values = attribute.values if attribute else {}
        ours, theirs = identity.values.get(our_parity), values.get(its_parity)
        if not (ours and theirs):
            return None
        return self._pairs.get(identity.asn, ours, asn, theirs, (its_parity, our_parity))
