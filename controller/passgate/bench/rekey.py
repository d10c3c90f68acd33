"""Times an AS's own re-key against 80,000 peers, beside as many bare X25519 exchanges.

The controller is the real one, and so is the engine, which verifies packets all the while. Only BGP is
stood in for. A re-key lasts from the request until the engine has every key and the value goes to BGP.
"""

import asyncio
import random
import statistics
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from passgate.bench import rekey_traffic
from passgate.bench.findings import Figure, Findings
from passgate.bench.full_table import ASES, NEIGHBOR_AS, Group, update_bodies
from passgate.control.config import ControllerConfig
from passgate.control.daemon import Controller
from passgate.control.speaker import Event, SessionUp, Speaker
from passgate.control.status import read_status, rotate_key
from passgate.dataplane.click import ClickDataPlane
from passgate.dataplane.controlsocket import ControlSocket
from passgate.dataplane.tables import Prefix
from passgate.errors import UserError
from passgate.files import make_private_directory
from passgate.lab.results import claim
from passgate.wire import model
from passgate.wire.attribute import KeyAttribute
from passgate.wire.keys import VALUE_BYTES, PrivateValue, PublicValue, derive

_OUR_AS, _OUR_PREFIX, _OUR_HOST = 64500, "198.51.100.0/24", "198.51.100.9"
_FIRST_AS, _FIRST_NETWORK = 131072, IPv4Address("20.0.0.0")
_SENDERS = 100  # peers whose packets are on the wire
_PATIENCE_SECONDS = 240
_STATUS_SECONDS = 0.1
_DRAIN_SECONDS = 2


@dataclass
class Rounds:
    """Seconds, for each round."""

    bare: list[float] = field(default_factory=list)
    bare_cpu: list[float] = field(default_factory=list)
    rekey: list[float] = field(default_factory=list)
    rekey_cpu: list[float] = field(default_factory=list)
    status: list[float] = field(default_factory=list)  # for each answer during a re-key
    sent: int = 0
    verified: int = 0

    @property
    def ratio(self) -> float:
        return statistics.median(map(float.__truediv__, self.rekey, self.bare))

    @property
    def cpu_ratio(self) -> float:
        return statistics.median(map(float.__truediv__, self.rekey_cpu, self.bare_cpu))


def measure(quick: bool) -> Findings:
    peers, rounds = (ASES // 20, 2) if quick else (ASES, 3)
    wired = rekey_traffic.is_possible()
    tenth, whole = run(peers // 10, rounds, wired), run(peers, rounds, wired)
    overlapping = run(peers // 10, rounds, wired, values=2)
    seconds, tenth_seconds = statistics.median(whole.rekey), statistics.median(tenth.rekey)
    runs = (tenth, whole, overlapping)
    findings = Findings(
        figures=[
            Figure("rekey-peers", peers, "ASes"),
            Figure("rekey", round(seconds, 2), "s"),
            Figure("rekey-tenth", round(tenth_seconds, 2), "s"),
            Figure("rekey-bare-x25519", round(statistics.median(whole.bare), 2), "s"),
            Figure("rekey-cpu", round(whole.cpu_ratio, 2), "x bare X25519"),
            Figure("rekey-cpu-peers-with-two-values", round(overlapping.cpu_ratio, 2), "x bare X25519"),
        ],
        claims=[claim("the slowest status answer during a re-key, in s", max(whole.status), "<", 1)],
    )
    if wired:
        sent = sum(it.sent for it in runs)
        findings.figures.append(Figure("rekey-packets", sent, "packets"))
        lost = sent - sum(it.verified for it in runs)
        findings.claims.append(claim("packets lost or not verified during re-keys", lost, "=", 0))
    else:
        findings.left_out["packets during a re-key"] = "no network namespace can be made here"
    if quick:
        findings.left_out["re-key times' targets"] = f"they are for {ASES} peers, which --quick does not load"
    else:
        findings.claims += [
            claim("a re-key's time over that of its bare X25519 exchanges", whole.ratio, "<=", 2),
            claim("a re-key's time for ten times the peers", seconds / tenth_seconds, "<=", 12),
        ]
    return findings


def run(peers: int, rounds: int, wired: bool, values: int = 1) -> Rounds:
    """With two values, every peer is in a re-key of its own, and costs two exchanges."""
    with TemporaryDirectory(prefix="passgate-") as name:
        directory = Path(name)
        config = ControllerConfig.model_validate(
            {
                "version": 1,
                "asn": _OUR_AS,
                "prefixes": [_OUR_PREFIX],
                "advertise": True,
                "state_directory": directory / "state",
                "run_directory": directory / "run",
                "dataplane": {"socket": directory / rekey_traffic.SOCKET},
                "keys": {"hold_down_seconds": 0, "min_rotation_seconds": 0, "retire_old": False},
                "probes": {"per_second": 0},
            }
        )
        make_private_directory(config.run_directory)
        with rekey_traffic.verifying_engine(directory, _OUR_AS, _OUR_PREFIX, wired) as traffic:
            return asyncio.run(_Trial(config, _Internet(config, peers, values), traffic).run(rounds))


class _Internet(Speaker):
    """Upgraded ASes with a prefix each, and an endpoint in both families."""

    def __init__(self, config: ControllerConfig, peers: int, values: int) -> None:
        super().__init__(config)
        chance = random.Random(1)
        self._senders = {
            at: PrivateValue.generate() for at in chance.sample(range(peers), min(peers, _SENDERS))
        }
        self.attributes = []
        for index in range(peers):
            new, old = (PublicValue(chance.randbytes(VALUE_BYTES)) for _ in range(2))
            endpoints = _FIRST_NETWORK + 256 * index + 1, IPv6Address("2400::1") + (index << 80)
            key = KeyAttribute(_FIRST_AS + index, 1, 0, new, old if values == 2 else None, *endpoints)
            self.attributes.append(
                replace(key, new=self._senders[index].public) if index in self._senders else key
            )
        self.offers: asyncio.Queue[KeyAttribute | None] = asyncio.Queue()

    def originate(self, attribute: KeyAttribute | None) -> None:
        self.offers.put_nowait(attribute)

    async def run(self) -> AsyncGenerator[Event, None]:
        yield SessionUp(frozenset([4]))
        for key in self.attributes:
            prefix = Prefix.covering(key.endpoints[0].packed, 24)
            for body in update_bodies(Group((NEIGHBOR_AS, key.asn), key, [prefix])):
                yield body
        yield bytes(4)  # End-of-RIB
        await asyncio.Future()

    def frames(self, ours: KeyAttribute) -> list[bytes]:
        """A packet from each sender, stamped by the reference model for our new value."""
        frames = []
        for index, private in self._senders.items():
            asn, source = self.attributes[index].asn, self.attributes[index].endpoints[0]
            routes: dict[IPv4Network | IPv6Network, model.Route] = {
                IPv4Network(source): model.Route((asn,)),
                IPv4Network(_OUR_PREFIX): model.Route((_OUR_AS,)),
            }
            us = model.Peer(ours.parity, {0: derive(asn, private, _OUR_AS, ours.new).stamp})
            link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
            plain = bytes(link / IP(src=str(source), dst=_OUR_HOST) / UDP())
            outcome = model.stamp(plain, model.State(asn, model.RouteTable(routes), {_OUR_AS: us}))
            frames += [frame for _, frame in outcome.emitted]
        return frames


class _Trial:
    def __init__(self, config: ControllerConfig, internet: _Internet, traffic: rekey_traffic.Traffic) -> None:
        self._config = config
        self._internet = internet
        self._traffic = traffic
        self._controller = Controller(config, ClickDataPlane(config.dataplane.socket), internet)
        self._found = Rounds()

    async def run(self, rounds: int) -> Rounds:
        serving, timing = asyncio.create_task(self._controller.run()), asyncio.create_task(self._time(rounds))
        await asyncio.wait([serving, timing], return_when=asyncio.FIRST_COMPLETED)
        if not timing.done():
            serving.result()
            raise KeyboardInterrupt  # the controller takes the signals, and ends on them
        serving.cancel()
        await asyncio.wait([serving])
        timing.result()
        return self._found

    async def _time(self, rounds: int) -> None:
        found = self._found
        await self._settle(await self._offer())
        for _ in range(rounds):
            self._exchange()
            finished = threading.Event()
            wall, cpu = time.perf_counter(), time.process_time()
            asking = asyncio.create_task(asyncio.to_thread(self._rotate_and_ask, finished))
            offer = asyncio.create_task(self._offer())
            try:
                # The asking ends first only if the re-key is refused.
                await asyncio.wait([asking, offer], return_when=asyncio.FIRST_COMPLETED)
                if asking.done():
                    asking.result()
                ours = await offer
                found.rekey.append(time.perf_counter() - wall)
                found.rekey_cpu.append(time.process_time() - cpu)
            finally:
                offer.cancel()
                finished.set()
                await asking
            await self._settle(ours)
        found.sent = self._traffic.send([])
        deadline = time.monotonic() + _DRAIN_SECONDS
        while (verified := self._verified()) < found.sent and time.monotonic() < deadline:
            await asyncio.sleep(_STATUS_SECONDS)
        found.verified = verified

    async def _offer(self) -> KeyAttribute:
        with suppress(TimeoutError):
            if ours := await asyncio.wait_for(self._internet.offers.get(), _PATIENCE_SECONDS):
                return ours
        cause = self._controller.status(peers=False).dataplane.error or "it is too slow"
        raise UserError(f"the benchmark's controller advertises no value: {cause}")

    async def _settle(self, ours: KeyAttribute) -> None:
        """The peers stamp for our new value at once, as they would, and then we stamp with it too."""
        self._traffic.send(self._internet.frames(ours))
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while True:
                await asyncio.sleep(_STATUS_SECONDS)
                status = self._controller.status(peers=False)
                # A serial is a second of Unix time, so quick rounds put it ahead, and the next must wait.
                if status.ready and status.stamp_parity == ours.parity and time.time() > ours.serial:
                    break
        if int(self._read("passport.peer_count")) != len(self._internet.attributes):
            raise UserError("the benchmark's engine does not have every peer")

    def _exchange(self) -> None:
        """Nothing but the library's exchange is timed, not even the loading of the public values."""
        exchange = X25519PrivateKey.generate().exchange
        raw = (value.raw for key in self._internet.attributes for value in key.values.values())
        values = list(map(X25519PublicKey.from_public_bytes, raw))
        wall, cpu = time.perf_counter(), time.process_time()
        for value in values:
            exchange(value)
        self._found.bare.append(time.perf_counter() - wall)
        self._found.bare_cpu.append(time.process_time() - cpu)

    def _rotate_and_ask(self, finished: threading.Event) -> None:
        ask: Callable[..., object] = rotate_key
        while ask is rotate_key or not finished.wait(_STATUS_SECONDS):
            start = time.perf_counter()
            ask(self._config.status_socket, peers=False)
            self._found.status.append(time.perf_counter() - start)
            ask = read_status

    def _verified(self) -> int:
        return int(dict(map(str.split, self._read("verify.reasons").splitlines())).get("destination_ok", 0))

    def _read(self, handler: str) -> str:
        with ControlSocket(self._config.dataplane.socket) as engine:
            return engine.read(handler)
