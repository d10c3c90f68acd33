"""The attacker: a raw socket on its wire, and every way that it has of dressing a frame up."""

import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.errors import UserError
from passgate.lab.experiments.lan_spoofing.scenario import ATTACKER, Arm
from passgate.lab.lan.lab import LanLab
from passgate.lan.cll import folder as files
from passgate.lan.cll.authority import Authority, Enrolment
from passgate.wire.lan import cll
from passgate.wire.lan.certificate import Certificate, parse_mac

PATIENCE_SECONDS = 20
# Slow enough that no budget or queue is what stops a frame.
_GAP_SECONDS = 0.001
_MAX_FRAME = 2048
_FAR_AHEAD = 1 << 40


def kind_of(frame: bytes) -> int | None:
    return frame[15] if frame[12:14] == cll.ETHER_TYPE.to_bytes(2) else None


def readdressed(frame: bytes, to: bytes, source: bytes) -> bytes:
    return to + source + frame[12:]


class Attacker:
    """It knows all that is public or on the wire. Only as an insider has it keys from the authority."""

    def __init__(self, lan: LanLab, arm: Arm, wire: socket.socket) -> None:
        self._lan, self.arm, self._wire = lan, arm, wire
        self.mac = self.mac_of(ATTACKER)
        self.sent = 0
        self._overheard: dict[bytes, int] = {}  # the last session number between two MACs
        self._sessions: dict[str, cll.Session] = {}
        self._key, self.dhcp_key = Ed25519PrivateKey.generate(), os.urandom(32)
        self._own: cll.Peer | None = None
        self.base = self._made_up(Certificate(self.mac, b"", 0, 2**40))
        if arm is Arm.INSIDER:
            self._enrol()

    def mac_of(self, node: str) -> bytes:
        return parse_mac(self._lan.ethernet(node))

    def send(self, frames: Iterable[bytes]) -> None:
        for frame in frames:
            self._wire.send(frame)
            self.sent += 1
            time.sleep(_GAP_SECONDS)

    def wait_for(self, wanted: Callable[[bytes], object], what: str) -> bytes:
        deadline = time.monotonic() + PATIENCE_SECONDS
        with suppress(TimeoutError):
            while (left := deadline - time.monotonic()) > 0:
                if wanted(frame := self._hear(left)):
                    return frame
        raise UserError(f"the attacker did not overhear {what}")

    def catch_up(self) -> None:
        with suppress(BlockingIOError):
            while True:
                self._hear(0)

    def connect(self, node: str) -> None:
        """An insider's honest handshake."""
        if self._own:
            attempt = self._own.request(IPv4Address(self._lan.address(node)))
            self.send([attempt.frame])
            reply = self.wait_for(lambda it: it[:6] == self.mac and kind_of(it) == cll.Kind.REPLY, "a reply")
            self._sessions[node] = attempt.complete(reply)

    def disguises(self, frame: bytes, victim: str, posing_as: str) -> Iterator[bytes]:
        """The frame in every form that might get it to the victim's stack."""
        target, other = self.mac_of(victim), self.mac_of(posing_as)
        yield frame
        yield readdressed(frame, frame[:6], other)
        if self.arm is Arm.PLAIN:
            return
        genuine = files.read_credential(self._lan.credentials(posing_as) / files.CERTIFICATE)[0]
        as_other = readdressed(frame, cll.BROADCAST, other)
        for certificate in (genuine, self._made_up(genuine)):
            yield cll.Peer(self._key, certificate.encode()).sign(as_other)
        if (number := self._overheard.get(target + other)) is not None:
            guessed = cll.Session(number, False, os.urandom(16), b"", _FAR_AHEAD + self.sent)
            yield guessed.seal(readdressed(frame, target, other))
        if self._own:
            yield self._own.sign(as_other)
            yield from self.in_own_name(frame, victim)

    def in_own_name(self, frame: bytes, victim: str) -> Iterator[bytes]:
        """With a true signature or tag, so that only the rules about the content can stop it."""
        if self._own:
            yield self._own.sign(readdressed(frame, cll.BROADCAST, self.mac))
        if session := self._sessions.get(victim):
            yield session.seal(readdressed(frame, self.mac_of(victim), self.mac))

    def _hear(self, seconds: float) -> bytes:
        self._wire.settimeout(seconds)
        frame = self._wire.recv(_MAX_FRAME)
        if kind_of(frame) == cll.Kind.UNICAST:
            self._overheard[frame[:12]] = int.from_bytes(frame[16:20])
        return frame

    def _made_up(self, certificate: Certificate) -> Certificate:
        """With the attacker's key, and the attacker for its authority."""
        return replace(certificate, public_key=files.public_key(self._key)).signed_by(self._key)

    def _enrol(self) -> None:
        """It gets both kinds of certificate: one with an address, and one for DHCP."""
        static, dynamic = self._lan.credentials(ATTACKER), self._lan.folder(ATTACKER) / "dhcp"
        authority = Authority(self._lan.authority)
        self._key = files.read_key(static / files.KEY)
        credential = files.read_line(static / files.CERTIFICATE, "certificate")
        self._own = cll.Peer(self._key, credential, authority.public_key)
        self.base = authority.issue(Enrolment(self._lan.ethernet(ATTACKER)), dynamic)
        self.dhcp_key = files.read_secret(dynamic / files.DHCP_KEY, "dhcp-client")
