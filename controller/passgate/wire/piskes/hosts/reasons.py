"""The reasons of the elements for hosts, each with its verdict."""

from passgate.wire.model.outcome import Outcome
from passgate.wire.piskes.hosts.tables import DROPPED, ONWARD
from passgate.wire.verdicts import VERDICTS

REASONS = {
    "host_uncovered": "legacy",
    "host_fragment_held": "passed",
    "host_bad_fragment": "dropped",
    "host_bad_transport": "dropped",
    "host_no_key": "dropped",
    "host_stamped": "stamped",
    "host_stamped_own": "stamped",
    "host_no_origin": "dropped",
    "host_verified": "verified",
    "host_quote_repaired": "legacy",
    "host_unauthenticated": "dropped",
    "host_bad_format": "dropped",
    "host_stale": "dropped",
    "host_wrong_origin": "dropped",
    "host_bad_mac": "dropped",
    "host_wrong_port": "dropped",
    "host_replayed": "dropped",
    "icmp_signed": "stamped",
    "icmp_verified": "verified",
    "icmp_unsigned": "legacy",
    "icmp_no_key": "legacy",
    "icmp_refused": "dropped",
    "icmp_stale": "dropped",
    "icmp_wrong_origin": "dropped",
    "icmp_forged": "dropped",
    "icmp_replayed": "dropped",
}


def conclude(reason: str, frame: bytes, output: int = ONWARD) -> Outcome:
    """The frame takes `output`, unless its reason says otherwise."""
    if reason == "host_fragment_held":
        return Outcome(reason, ())
    verdict = REASONS.get(reason) or VERDICTS[reason]
    return Outcome.one(reason, DROPPED if verdict == "dropped" else output, frame)
