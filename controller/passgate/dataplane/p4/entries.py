"""Pure functions from settings, routes and peers to the pipeline's table entries.

Entries hold round keys, and print them: never log one.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import get_args

from finsy import P4TableAction, P4TableEntry, P4TableMatch

from passgate.dataplane.p4 import aes
from passgate.dataplane.p4.settings import Network, Port, Replay, Role, Router, Strips
from passgate.dataplane.tables import Address, Peer, Prefix, Route, origin_of
from passgate.wire.verdicts import MODES, Mode

FAULTS = {1: "bad_mac", 2: "unstamped", 3: "replayed"}  # as in faults.p4

_NO_AS = 0
_LINK_PRIORITY, _CUSTOMER_PRIORITY = 2, 1
_ROUTE_TABLES = ("source_routes", "destination_routes", "inner_routes")
_PEER_TABLES = ("source_peers", "destination_peers", "confirmations")
_PARITIES = tuple(product((0, 1), repeat=2))


def entry(
    table: str, match: Mapping[str, object], action: str = "NoAction", priority: int = 0, /, **data: int
) -> P4TableEntry:
    return P4TableEntry(
        table, match=P4TableMatch(match), action=P4TableAction(action, **data), priority=priority
    )


def action_data(row: P4TableEntry) -> dict[str, int]:
    return dict(getattr(row.action, "args", {}))


def ternary(network: Network) -> tuple[int, int]:
    return _aligned(network.network_address.packed), _aligned(network.netmask.packed)


def router_entries(router: Router, ports: Sequence[Port]) -> list[P4TableEntry]:
    """Everything that comes from the router's configuration, but for replay suppression."""
    links = dict.fromkeys([*router.links, *(link for port in ports for link in port.link)])
    return [
        *(each for port in ports for each in _port_entries(router, port)),
        *(entry("link_subnets", _lpm(Prefix.parse(link))) for link in links),
        *(entry("local_addresses", _exact(address)) for address in dict.fromkeys(router.local)),
        *(entry("customers", {"asn": asn}) for asn in dict.fromkeys(router.customers)),
    ]


def mode_entry(our_as: int, mode: Mode) -> P4TableEntry:
    return entry("mode", {"asn": our_as}, "set_mode", mode=MODES.index(mode))


def lease_entry(our_as: int, renewed_at: int, duration: int) -> P4TableEntry:
    """In nanoseconds. The switch starts the lease afresh whenever `renewed_at`, a Unix time, has changed."""
    return entry("lease", {"asn": our_as}, "set_lease", renewed_at=renewed_at, duration=duration)


def route_entries(route: Route, our_as: int) -> list[P4TableEntry]:
    """None for a default route, which says nothing about who owns an address."""
    if route.prefix.length == 0:
        return []
    path, match = route.path or (our_as,), _lpm(route.prefix)
    origin = origin_of(path) or _NO_AS
    first_hop = path[0] if isinstance(path[0], int) else _NO_AS
    return [
        entry("source_routes", match, "set_source", origin=_NO_AS if route.shared else origin),
        entry("destination_routes", match, "set_destination", origin=origin),
        entry("inner_routes", match, "set_inner_route", origin=origin, first_hop=first_hop),
    ]


def withdrawn_entries(prefix: Prefix) -> list[P4TableEntry]:
    """To remove."""
    return [_key_only(table, _lpm(prefix)) for table in _ROUTE_TABLES if prefix.length > 0]


def peer_entries(peer: Peer, generation: int = 0) -> list[P4TableEntry]:
    """The keys come first, so that the AS is never upgraded without them.

    The switch remembers a confirmation for one generation: give another to an AS that had been forgotten.
    """
    match = {"asn": peer.asn}
    keys = [
        entry(
            "keys",
            _key_match(peer.asn, parities),
            "compute_tag",
            round_keys=aes.round_keys(key),
            subkey=aes.cmac_subkey(key),
            key_name=aes.name_of(key.raw),
        )
        for parities, key in sorted(peer.verify.items())
    ]
    return [
        *keys,
        entry("confirmations", match, "count_good_mac"),
        *(entry("faults", {**match, "fault": fault}, "count_fault") for fault in FAULTS),
        entry("destination_peers", match),
        entry("source_peers", match, "set_peer", confirmed=peer.confirmed, generation=generation),
    ]


def retired_key_entries(peer: Peer) -> list[P4TableEntry]:
    """To remove once `peer_entries` are in: the pairs of parities that no longer name a key."""
    return _key_entries(peer.asn, (parities for parities in _PARITIES if parities not in peer.verify))


def forgotten_entries(asn: int) -> list[P4TableEntry]:
    """To remove."""
    return [
        *(_key_only(table, {"asn": asn}) for table in _PEER_TABLES),
        *(_key_only("faults", {"asn": asn, "fault": fault}) for fault in FAULTS),
        *_key_entries(asn, _PARITIES),
    ]


def replay_entry(replay: Replay) -> P4TableEntry:
    """Turns replay suppression on."""
    # Numbers compare modulo 2^32, so the fence has to end before they come round to it.
    fence_ends = 0 if replay.restarted_at is None else min(replay.interval << 30, (1 << 64) - 1)
    return entry(
        "replay_settings",
        {"sequenced": 1},
        "set_replay",
        round_keys=aes.round_keys(replay.secret),
        window_length=replay.window,
        per_pace=_reciprocal(replay.pace),
        per_rotation=_reciprocal(replay.rotation),
        sources=replay.sources,
        filters=replay.filters,
        blocks=replay.blocks,
        hashes=replay.hashes,
        fence=(replay.restarted_at or 0) // replay.interval % (1 << 32),
        fence_ends=fence_ends,
    )


def _port_entries(router: Router, port: Port) -> Iterator[P4TableEntry]:
    here = {"port": port.number}
    for ethernet, asn in port.exchange.items():
        yield entry("exchange_members", {**here, "ethernet": int.from_bytes(ethernet)}, "set_member", asn=asn)
    for ours in dict.fromkeys(port.addresses):
        yield entry("link_addresses", {**here, **_exact(ours.ip), **_lpm(Prefix.parse(ours.network))})
    for networks, action, priority in (
        (port.link, "from_link", _LINK_PRIORITY),
        (port.customer, "from_customer", _CUSTOMER_PRIORITY),
    ):
        for network in dict.fromkeys(networks):
            match = {**here, "v6": network.version == 6, "prefix": ternary(network)}
            yield entry("own_sources", match, action, priority)
    strips = "all" if (port.role, port.strips) == ("strip", "nothing") else port.strips
    yield entry(
        "ports",
        here,
        "set_port",
        role=get_args(Role).index(port.role),
        strips=get_args(Strips).index(strips),
        output=port.output,
        aside=port.output if port.aside is None else port.aside,
        exempts_control=port.exempts_control,
        gtsm=port.gtsm,
        capture=port.capture,
        faces_customer=port.relation == "customer",
        neighbor=port.neighbor,
        asn=router.asn,
        shim_protocol=router.protocol,
        demoted_dscp=router.dscp,
        demotes_fragments=router.fragments == "demote",
        assumed_source=router.source_as or _NO_AS,
    )


def _key_only(table: str, match: Mapping[str, object]) -> P4TableEntry:
    return P4TableEntry(table, match=P4TableMatch(match))


def _key_match(asn: int, parities: tuple[int, ...]) -> dict[str, object]:
    return {"asn": asn, "source_parity": parities[0], "verifier_parity": parities[1]}


def _key_entries(asn: int, pairs: Iterable[tuple[int, ...]]) -> list[P4TableEntry]:
    return [_key_only("keys", _key_match(asn, parities)) for parities in pairs]


def _aligned(packed: bytes) -> int:
    """An IPv4 address fills the top 32 bits."""
    return int.from_bytes(packed.ljust(16, b"\0"))


def _exact(address: Address) -> dict[str, object]:
    return {"v6": address.version == 6, "address": _aligned(address.packed)}


def _lpm(prefix: Prefix) -> dict[str, object]:
    return {"v6": len(prefix.address) == 16, "prefix": (_aligned(prefix.address), prefix.length)}


def _reciprocal(divisor: int) -> int:
    """What `divide` in replay_window.p4 multiplies by."""
    return -(-(1 << 127) // divisor)
