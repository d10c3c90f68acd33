"""Programs the P4 pipeline on bmv2 as a router's verifier, in series with a Click engine."""

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from finsy import P4TableEntry

from passgate.dataplane.counters import Counters, PeerCounts
from passgate.dataplane.interface import Changes, DataPlane, DataPlaneError, ModeState, NoModesError
from passgate.dataplane.listeners import check_closed_to_others
from passgate.dataplane.modeless import Modeless, modes_of
from passgate.dataplane.p4 import entries
from passgate.dataplane.p4.client import Client
from passgate.dataplane.p4.meter import SwitchMeter
from passgate.dataplane.p4.settings import Port, Replay, Router
from passgate.dataplane.p4.tools import Pipeline
from passgate.dataplane.reservations import Usage
from passgate.dataplane.tables import Peer
from passgate.wire.keys import KEY_BYTES, Key
from passgate.wire.reservation import Name
from passgate.wire.verdicts import Mode


class _Standing(NamedTuple):
    """What the switch holds about an AS that its keys do not say."""

    generation: int
    confirmed: bool


class Bmv2DataPlane(SwitchMeter):
    """Passport's verification and replay suppression. The switch has no commit, so order matters."""

    def __init__(
        self, socket: Path, pipeline: Pipeline, router: Router, ports: Sequence[Port], replay: Replay | None
    ) -> None:
        super().__init__(socket, pipeline.p4info, [port.number for port in ports if port.role == "verify"])
        self._pipeline = pipeline
        self._older = Modeless(f"{pipeline.json} is older than modes: make p4 compiles a new one")
        self._router = router
        self._ports = ports
        self._replay = replay
        self._client: Client | None = None
        self._programmed = False
        self._standings: dict[int, _Standing] = {}
        self._ordered: dict[str, list[P4TableEntry]] = {}  # the tables `mode` and `lease`, once they are set

    def connect(self) -> None:
        self.close()
        try:
            check_closed_to_others(self._socket)
        except FileNotFoundError:
            raise DataPlaneError(f"{self._socket}: the switch is not running") from None
        except OSError as error:
            raise DataPlaneError(f"{self._socket}: {error.strerror or error}") from None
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

    def set_mode(self, mode: Mode) -> None:
        if self._has_modes:
            self._order("mode", [entries.mode_entry(self._router.asn, mode)])
        else:
            self._older.set_mode(mode)

    def set_lease(self, seconds: float | None) -> None:
        if not self._has_modes:
            self._older.set_lease(seconds)
        elif seconds is None:
            self._order("lease", [])
        else:
            self._order("lease", [entries.lease_entry(self._router.asn, time.time_ns(), int(seconds * 1e9))])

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

    def _order(self, table: str, rows: list[P4TableEntry]) -> None:
        """A switch without the pipeline gets the rows with its first tables."""
        self._ordered[table] = rows
        if self._switch.is_installed():
            self._switch.replace(rows, [table])

    def _replace(self, changes: Changes) -> None:
        installed = self._switch.is_installed()
        tables = ("mode", "lease") if installed and self._has_modes else ()
        left = {table: self._switch.entries(table) for table in tables}
        ordered = [row for rows in (left | self._ordered).values() for row in rows]
        replay = self._running_replay() if installed else None
        if replay is None:
            # Only loading the pipeline empties the registers, which other replay settings would misread.
            self._switch.install()
            replay = self._fresh_replay()
        # The registers outlive a controller, and mean something only with the entries that filled them.
        staying = {peer.asn for peer in changes.peers}
        self._standings = {
            row.match["asn"]: _Standing(
                entries.action_data(row)["generation"], bool(entries.action_data(row)["confirmed"])
            )
            for row in self._switch.entries("source_peers")
            if row.match and row.match["asn"] in staying
        }
        self._switch.replace(self._all_entries(changes, [*ordered, *replay]))
        self._programmed = True

    def _all_entries(self, changes: Changes, first: list[P4TableEntry]) -> Iterator[P4TableEntry]:
        yield from first
        yield from self._changed_entries(changes)
        # A port without a role drops everything, so an empty switch judges nothing by half a table.
        settings = entries.router_entries(self._router, self._ports)
        yield from sorted(settings, key=lambda row: row.table_id == "ports")

    def _update(self, changes: Changes) -> None:
        for asn in changes.forgotten:
            self._standings.pop(asn, None)
        self._switch.remove(
            row for asn in changes.forgotten for row in self._known(entries.forgotten_entries(asn))
        )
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
        return self._known(entries.peer_entries(replace(peer, confirmed=standing.confirmed), generation))

    def _known(self, rows: list[P4TableEntry]) -> list[P4TableEntry]:
        return rows if self._has_modes else [row for row in rows if row.table_id != "faults"]

    def _running_replay(self) -> list[P4TableEntry] | None:
        """The entry with which the switch's filters carry on, or None if they have other settings."""
        if not self._replay:
            return []
        for row in self._switch.entries("replay_settings"):
            held = entries.action_data(row)
            secret = Key((held["round_keys"] % 2**128).to_bytes(KEY_BYTES))  # the first round key is the key
            running = replace(self._replay, secret=secret, restarted_at=held["fence"] * self._replay.interval)
            if entries.action_data(same := entries.replay_entry(running)) == held:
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
        self._modal = modes_of(verifier), modes_of(stamper)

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

    def set_mode(self, mode: Mode) -> None:
        # The stamper must look for the mark on our own sources for as long as the verifier spares them.
        for plane in self._modal if mode == "enforce" else reversed(self._modal):
            plane.set_mode(mode)

    def set_lease(self, seconds: float | None) -> None:
        verifier, stamper = self._modal
        verifier.set_lease(seconds)
        try:
            stamper.set_lease(seconds)
        except NoModesError:  # the pair then reports that it has no lease, so the verifier must hold none
            verifier.set_lease(None)
            raise

    def mode_state(self) -> ModeState:
        """The verifier's, but a restart of either has lost the lease."""
        verifier, stamper = (plane.mode_state() for plane in self._modal)
        return verifier._replace(lease="none") if stamper.lease == "none" else verifier

    def counters(self) -> Counters:
        verifier, stamper = self._modal
        return stamper.counters() | verifier.counters()

    def peer_counts(self) -> dict[int, PeerCounts]:
        verifier, _ = self._modal
        return verifier.peer_counts()

    def confirmed_peers(self) -> set[int]:
        return self._verifier.confirmed_peers()

    def usage(self) -> dict[Name, Usage] | None:
        return self._stamper.usage()

    def close(self) -> None:
        self._verifier.close()
        self._stamper.close()


def read_counters(socket: Path, p4info: Path, port: int, by: str = "reasons") -> dict[str, int]:
    """What PassportVerify's `reasons`, `verdicts` or `spared` would give for a port."""
    return dict(getattr(SwitchMeter(socket, p4info).step(port), by))
