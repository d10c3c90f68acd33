"""One LAN with its attacker, and the honest hosts' own sockets, at which an attack's effect is seen."""

import itertools
import socket
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils6 import in6_mactoifaceid

from passgate.lab.experiments.lan_spoofing.attacker import PATIENCE_SECONDS, Attacker
from passgate.lab.experiments.lan_spoofing.scenario import ATTACKER, SERVER, VICTIM, Arm, Effect
from passgate.lab.experiments.settings import DATAGRAM_PORT
from passgate.lab.lan.lab import POLL_SECONDS, LanLab
from passgate.lab.lan.spec import SUBNET, WIRE
from passgate.lab.traffic.control import ETH_P_ALL, SO_RCVBUFFORCE
from passgate.lab.traffic.numbered import BUFFER_BYTES
from passgate.wire.lan.cll import REASONS

EVERYONE = str(SUBNET.broadcast_address)
# The attacker tells these datagrams from all other frames by their size, which encryption does not hide.
PAYLOAD_BYTES = 600
_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}


@dataclass
class Watch:
    """Counts from the start of an attack."""

    stage: "Stage"
    victim: str
    sent_before: int
    reasons_before: Counter[str]

    def effect(self, harm: int, chances: int, honest: bool, addresses: int | None = None) -> Effect:
        return Effect(harm, chances, self.frames, self.reasons(), honest, addresses)

    @property
    def frames(self) -> int:
        return self.stage.attacker.sent - self.sent_before

    def reasons(self) -> Counter[str]:
        return self.stage.judged(self.victim) - self.reasons_before

    def wait_until_judged(self) -> None:
        """For DHCP, whose frames are not kept in order with the others."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.stage.attacker.arm is not Arm.PLAIN and time.monotonic() < deadline:
            if self.reasons().total() >= self.frames:
                return
            time.sleep(POLL_SECONDS)


@dataclass
class Stage:
    lan: LanLab
    attacker: Attacker
    attempts: int
    _sockets: dict[tuple[str, int], socket.socket]
    _serials: Iterator[int] = field(default_factory=itertools.count)

    def address(self, node: str, family: int) -> str:
        return self.lan.address(node) if family == 4 else f"fe80::{in6_mactoifaceid(self.lan.ethernet(node))}"

    def payloads(self, count: int) -> list[bytes]:
        """Each differs from all before it."""
        return [next(self._serials).to_bytes(PAYLOAD_BYTES) for _ in range(count)]

    def send(self, node: str, family: int, address: str, payloads: list[bytes]) -> None:
        for payload in payloads:
            self._sockets[node, family].sendto(payload, (address, DATAGRAM_PORT))

    def datagram(self, source: str, destination: str, payload: bytes) -> bytes:
        """As a frame from the attacker, for the victim."""
        to = "ff:ff:ff:ff:ff:ff" if destination == EVERYONE else self.lan.ethernet(VICTIM)
        ip = (IPv6 if ":" in source else IP)(src=source, dst=destination)
        udp = UDP(sport=DATAGRAM_PORT, dport=DATAGRAM_PORT)
        return bytes(Ether(dst=to, src=self.lan.ethernet(ATTACKER)) / ip / udp / payload)

    def arrivals(self, family: int = 4) -> tuple[Counter[bytes], bool]:
        """All that the victim's program has got, and whether an honest datagram that is sent now arrives.

        That one comes behind every frame that is on its way, so nothing is judged by waiting.
        """
        mark = f"mark {next(self._serials)}".encode()
        self.send(SERVER, family, self.address(VICTIM, family), [mark])
        found: Counter[bytes] = Counter()
        with suppress(TimeoutError):
            while (payload := self._sockets[VICTIM, family].recv(PAYLOAD_BYTES)) != mark:
                found[payload] += 1
            return found, True
        return found, False

    def meet_afresh(self, family: int) -> None:
        """The server looks the victim up, so it will not do so again in the middle of an attack."""
        for node in (VICTIM, SERVER):
            self.lan.run(node, "ip", f"-{family}", "neighbour", "flush", "all")
        self.arrivals(family)

    def watch(self, victim: str) -> Watch:
        self.attacker.catch_up()
        return Watch(self, victim, self.attacker.sent, self.judged(victim))

    def judged(self, node: str) -> Counter[str]:
        """The frames that its CLL refused, and the DHCP messages that it let in."""
        reasons = {} if self.attacker.arm is Arm.PLAIN else self.lan.reasons(node)
        refusals = (name for name in reasons if REASONS.get(name, "dropped") == "dropped")
        return Counter({name: reasons[name] for name in refusals if not name.endswith("not_for_us")})


@contextmanager
def set_stage(lan: LanLab, arm: Arm, attempts: int) -> Iterator[Stage]:
    # The attacker's own stack stays out of it, so that every frame from there is one of ours.
    lan.run(ATTACKER, "sh", "-ec", f"sysctl net.ipv6.conf.{WIRE}.disable_ipv6=1; ip address flush dev {WIRE}")
    with ExitStack() as stack:
        wire = stack.enter_context(lan.socket(ATTACKER, socket.AF_PACKET, socket.SOCK_RAW))
        wire.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        wire.bind((WIRE, ETH_P_ALL))
        sockets = {
            (node, family): stack.enter_context(_open(lan, node, family))
            for node in (VICTIM, SERVER)
            for family in _FAMILIES
        }
        yield Stage(lan, Attacker(lan, arm, wire), attempts, sockets)


@contextmanager
def _open(lan: LanLab, node: str, family: int) -> Iterator[socket.socket]:
    with lan.socket(node, _FAMILIES[family], socket.SOCK_DGRAM) as opened:
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, lan.device(node).encode())
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        opened.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        if family == 6:
            opened.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        opened.settimeout(PATIENCE_SECONDS)
        opened.bind(("", DATAGRAM_PORT))
        yield opened
