"""Programs the P4 pipeline on bmv2 as a router's verifier, in series with a Click engine."""

import secrets
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import grpc
from finsy import P4Schema, P4TableEntry
from finsy.proto import p4r, p4r_grpc

from passgate.dataplane.interface import Changes, DataPlane, DataPlaneError
from passgate.dataplane.p4 import entries
from passgate.dataplane.p4.client import DEVICE_ID, Client
from passgate.dataplane.p4.program import REASONS, VERDICTS
from passgate.dataplane.p4.settings import Port, Replay, Router
from passgate.dataplane.p4.tools import Pipeline
from passgate.dataplane.reservations import Usage
from passgate.dataplane.tables import Peer
from passgate.wire.keys import KEY_BYTES, Key
from passgate.wire.reservation import Name


class _Standing(NamedTuple):
    """What the switch holds about an AS that its keys do not say."""

    generation: int
    confirmed: bool


class Bmv2DataPlane:
    """Passport's verification and replay suppression. The switch has no commit, so order matters."""

    def __init__(
        self, socket: Path, pipeline: Pipeline, router: Router, ports: Sequence[Port], replay: Replay | None
    ) -> None:
        self._socket = socket
        self._pipeline = pipeline
        self._router = router
        self._ports = ports
        self._replay = replay
        self._client: Client | None = None
        self._programmed = False
        self._standings: dict[int, _Standing] = {}

    def connect(self) -> None:
        self.close()
        self._client = Client(self._socket, self._pipeline)

    def apply(self, changes: Changes) -> None:
        if changes.replace:
            self._replace(changes)
        else:
            self._update(changes)

    def check(self) -> None:
        self._switch.check()
        # Loading a pipeline empties every table, and does not break the connection.
        if self._programmed and len(self._switch.entries("ports")) != len(self._ports):
            raise DataPlaneError(f"{self._socket}: something else has changed the tables")

    def confirmed_peers(self) -> set[int]:
        for asn in self._switch.confirmed_peers():
            if asn in self._standings and not self._standings[asn].confirmed:
                self._switch.put(self._peer_entries(Peer(asn, confirmed=True)))
        return {asn for asn, standing in self._standings.items() if standing.confirmed}

    def usage(self) -> dict[Name, Usage] | None:
        return None

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client, self._programmed = None, False

    @property
    def _switch(self) -> Client:
        if not self._client:
            raise DataPlaneError(f"{self._socket}: not connected")
        return self._client

    def _replace(self, changes: Changes) -> None:
        replay = self._running_replay() if self._switch.is_installed() else None
        if replay is None:
            # Only loading the pipeline empties the registers, which other replay settings would misread.
            self._switch.install()
            replay = self._fresh_replay()
        # The registers outlive a controller, and mean something only with the entries that filled them.
        staying = {peer.asn for peer in changes.peers}
        self._standings = {
            row.match["asn"]: _Standing(_data(row)["generation"], bool(_data(row)["confirmed"]))
            for row in self._switch.entries("source_peers")
            if row.match and row.match["asn"] in staying
        }
        self._switch.replace(self._all_entries(changes, replay))
        self._programmed = True

    def _all_entries(self, changes: Changes, replay: list[P4TableEntry]) -> Iterator[P4TableEntry]:
        yield from replay
        yield from self._changed_entries(changes)
        # A port without a role drops everything, so an empty switch judges nothing by half a table.
        settings = entries.router_entries(self._router, self._ports)
        yield from sorted(settings, key=lambda row: row.table_id == "ports")

    def _update(self, changes: Changes) -> None:
        for asn in changes.forgotten:
            self._standings.pop(asn, None)
        self._switch.remove(row for asn in changes.forgotten for row in entries.forgotten_entries(asn))
        # What is new goes in before what it succeeds goes out.
        self._switch.put(self._changed_entries(changes))
        self._switch.remove(row for peer in changes.peers for row in entries.retired_key_entries(peer))
        self._switch.remove(row for prefix in changes.withdrawn for row in entries.withdrawn_entries(prefix))

    def _changed_entries(self, changes: Changes) -> Iterator[P4TableEntry]:
        for peer in changes.peers:
            yield from self._peer_entries(peer)
        for route in changes.routes:
            yield from entries.route_entries(route, self._router.asn)

    def _peer_entries(self, peer: Peer) -> list[P4TableEntry]:
        # At random, because the generations that an earlier controller gave to a forgotten AS are unknown.
        generation, confirmed = self._standings.get(peer.asn) or (secrets.randbits(32), False)
        self._standings[peer.asn] = standing = _Standing(generation, confirmed or peer.confirmed)
        return entries.peer_entries(replace(peer, confirmed=standing.confirmed), generation)

    def _running_replay(self) -> list[P4TableEntry] | None:
        """The entry with which the switch's filters carry on, or None if they have other settings."""
        if not self._replay:
            return []
        for row in self._switch.entries("replay_settings"):
            held = _data(row)
            secret = Key((held["round_keys"] % 2**128).to_bytes(KEY_BYTES))  # the first round key is the key
            running = replace(self._replay, secret=secret, restarted_at=held["fence"] * self._replay.interval)
            if _data(same := entries.replay_entry(running)) == held:
                return [same]
        return None

    def _fresh_replay(self) -> list[P4TableEntry]:
        """Empty filters start behind a fence."""
        if not self._replay:
            return []
        secret = Key(secrets.token_bytes(KEY_BYTES))
        return [entries.replay_entry(replace(self._replay, secret=secret, restarted_at=time.time_ns()))]


class SeriesDataPlane:
    """A verifier, and behind it the engine that stamps and polices reservations."""

    def __init__(self, verifier: DataPlane, stamper: DataPlane) -> None:
        self._verifier = verifier
        self._stamper = stamper

    def connect(self) -> None:
        self._verifier.connect()
        self._stamper.connect()

    def apply(self, changes: Changes) -> None:
        changes = replace(changes, routes=list(changes.routes))
        # Our first stamp may draw a stamped answer, so the verifier has each key first.
        self._verifier.apply(replace(changes, reservations=(), released=()))
        self._stamper.apply(changes)

    def check(self) -> None:
        self._verifier.check()
        self._stamper.check()

    def confirmed_peers(self) -> set[int]:
        return self._verifier.confirmed_peers()

    def usage(self) -> dict[Name, Usage] | None:
        return self._stamper.usage()

    def close(self) -> None:
        self._verifier.close()
        self._stamper.close()


def read_counters(socket: Path, p4info: Path, port: int, by: str = "reasons") -> dict[str, int]:
    """What PassportVerify's `reasons` or `verdicts` would give for a port.

    This only reads, whereas a Client would take the switch from its controller.
    """
    # Those that have "passed" are LinkControl's.
    cells = {port << 8 | code: name for code, name in REASONS.items() if VERDICTS[name] != "passed"}
    wanted = [p4r.CounterEntry(counter_id=_reasons_id(p4info), index=p4r.Index(index=at)) for at in cells]
    request = p4r.ReadRequest(device_id=DEVICE_ID, entities=[p4r.Entity(counter_entry=it) for it in wanted])
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    counts: Counter[str] = Counter()
    try:
        with grpc.insecure_channel(f"unix:{socket}", options) as channel:
            for part in p4r_grpc.P4RuntimeStub(channel).Read(request, timeout=30):
                for cell in (entity.counter_entry for entity in part.entities):
                    reason = cells[cell.index.index]
                    counts[reason if by == "reasons" else VERDICTS[reason]] += cell.data.packet_count
    except grpc.RpcError as error:
        raise DataPlaneError(f"{socket}: {error.details() or error.code().name}") from None
    return dict(+counts)


@cache
def _reasons_id(p4info: Path) -> int:
    return P4Schema(p4info).counters["reasons"].id


def _data(row: P4TableEntry) -> dict[str, int]:
    return dict(getattr(row.action, "args", {}))
