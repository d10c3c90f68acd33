"""The reasons, verdicts and modes of docs/passport.md."""

from typing import Literal, get_args

Mode = Literal["enforce", "demote", "monitor"]
MODES: tuple[Mode, ...] = get_args(Mode)

_REASONS = {
    "stamped": "shim tunnel split fpac_stamped",
    "verified": "transit_ok destination_ok fpac_ok",
    "demoted": """fragment unstamped_to_legacy unconfirmed transit_bad_shim demoted_upstream transit_no_key
        no_slot bad_transit_mac demoted_delivered replay_table_full""",
    "dropped": """truncated bad_header bad_checksum foreign_source host_shim too_big own_source unstamped
        forged_mark bad_shim bad_destination_mac tunnel_policy replay_stale replay_duplicate fpac_forged
        fpac_replayed fpac_over_rate too_many_tags""",
    "legacy": """not_ours fragment_unstamped no_verifier link_source customer_source shared_origin no_origin
        legacy_source no_key unreserved fpac_exhausted fpac_no_room fpac_jump fpac_open""",
    "skipped": "not_ip unroutable cut_short unverifiable",
    "passed": """source_ok has_shim stripped decapsulated untouched quote_repaired quote_short mss_clamped
        control data sound has_code fpac_stripped mtu_lowered""",
}

# As they are in the mode `enforce`.
VERDICTS = {reason: verdict for verdict, reasons in _REASONS.items() for reason in reasons.split()}

# The other modes demote these packets instead of dropping them.
SPARED_REASONS = frozenset(
    {
        *("foreign_source", "own_source", "unstamped", "bad_shim", "bad_destination_mac", "tunnel_policy"),
        *("replay_stale", "replay_duplicate"),
    }
)

# With a lapsed lease `enforce` spares only what a missing key can cause.
SPARED_IN_A_LAPSE = frozenset({"unstamped", "bad_destination_mac"})
