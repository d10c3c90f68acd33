"""What `pcap explain` says about a packet."""

import hashlib
import socket
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from passgate.dataplane.pcap.headers import Parities
from passgate.dataplane.pcap.judge import Judged, Scenario
from passgate.dataplane.pcap.reader import NANOSECONDS
from passgate.dataplane.pcap.run import verdict_of

# These reasons come after a key was used.
_WITH_KEY = {
    "shim": "It leaves for an upgraded AS, and gets a shim.",
    "tunnel": "It is a fragment for an upgraded AS, so it is stamped inside a tunnel.",
    "transit_ok": "The MAC in this AS's slot is right.",
    "bad_transit_mac": "The MAC in this AS's slot is wrong: another key or previous AS, or a changed packet.",
    "destination_ok": "The destination MAC is right.",
    "demoted_delivered": "The destination MAC is right, but an AS on the way has demoted the packet.",
    "bad_destination_mac": "The destination MAC is wrong: another key, or a changed packet.",
    "replay_stale": "Its MAC is right, but its sequence number is too old.",
    "replay_duplicate": "Its MAC is right, but the same packet has been here before.",
    "replay_table_full": "Its MAC is right, but the replay filter has no room for its sender.",
}
SENTENCES = _WITH_KEY | {
    "not_ip": "It is not an IP packet.",
    "unroutable": "An address is multicast, broadcast, link-local or loopback.",
    "cut_short": "The capture holds only a part of it.",
    "unverifiable": "Its IP header is malformed or its size impossible, as segmentation offload leaves them.",
    "has_shim": "It was stamped before the capture, with a key that is not known here.",
    "control": "It stays on the link, and is exempt as control traffic.",
    "not_ours": "It leaves with another AS's source address, so it is not stamped here.",
    "no_verifier": "It leaves for an address of no upgraded AS, so it is not stamped.",
    "own_source": "It comes from outside, yet has a source address of this AS.",
    "host_shim": "It has a shim, and a source address of this AS.",
    "link_source": "Its source is on the link's own subnet.",
    "customer_source": "Its source is in a part of this AS's space that lies behind the port.",
    "shared_origin": "Its source prefix has several origins or an AS_SET, so no one AS answers for it.",
    "no_origin": "No route holds its source address.",
    "legacy_source": "Its source AS has not upgraded, so no stamp is expected.",
    "unstamped_to_legacy": "It lacks its upgraded source's stamp, but goes to an AS that has not upgraded.",
    "unstamped": "Its source AS stamps everything that it sends this way, and it has no stamp.",
    "transit_bad_shim": "It passes through with a malformed shim.",
    "bad_shim": "Its shim is malformed.",
    "forged_mark": "Its shim is marked as verified already, which no neighbour may do.",
    "demoted_upstream": "An AS before this one has demoted it.",
    "transit_no_key": "It passes through with a shim, but its source AS has not upgraded.",
    "no_key": "It has a shim, but its source AS has not upgraded.",
    "no_slot": "Its shim has no slot left for this AS.",
}
_ASSUMED = " Its stamp is assumed: forged, it would have none."


def explain(packets: Iterable[Judged], scenario: Scenario, only: frozenset[str]) -> Iterator[dict[str, Any]]:
    """An object for JSON for each packet; with `only`, for those with one of these verdicts or reasons."""

    @lru_cache(1 << 16)
    def fingerprint(source: int, verifier: int) -> str:
        return hashlib.sha256(b"passgate key fingerprint" + scenario.key(source, verifier).raw).hexdigest()[
            :16
        ]

    def key_of(packet: Judged) -> dict[str, Any]:
        verifier, at_destination = scenario.verifier_of(packet)
        parities = Parities(*packet.parities)
        pair = parities.source, parities.destination if at_destination else parities.transit
        source = packet.origin.asn
        return {
            "source_as": source,
            "verifier_as": verifier,
            "source_parity": pair[0],
            "verifier_parity": pair[1],
            "fingerprint": fingerprint(source, verifier) if source and pair == (0, 0) else None,
            "made_up": scenario.one_key,
        }

    for number, packet in enumerate(packets, 1):
        reason, verdict = packet.reason, verdict_of(packet.reason)
        if only and reason not in only and verdict not in only:
            continue
        judged = verdict != "skipped"
        assumed = judged and packet.lane.assumed
        yield {
            "number": number,
            "time": f"{packet.time // NANOSECONDS}.{packet.time % NANOSECONDS:09}",
            "direction": packet.lane.direction if judged else None,
            "source": _text(packet.source),
            "destination": _text(packet.destination),
            "origin": packet.origin.asn if judged else None,
            "prefix": packet.origin.prefix if judged else None,
            "key": key_of(packet) if reason in _WITH_KEY else None,
            "assumed": assumed,
            "verdict": verdict,
            "reason": reason,
            "explanation": SENTENCES.get(reason, "") + _ASSUMED * assumed,
        }


def _text(address: bytes) -> str | None:
    return (
        socket.inet_ntop(socket.AF_INET if len(address) == 4 else socket.AF_INET6, address)
        if address
        else None
    )
