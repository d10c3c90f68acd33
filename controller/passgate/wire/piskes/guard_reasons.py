"""The DNS guard's reasons, each with its verdict and its meaning (docs/dns-guard.md, "Rules")."""

REASONS = {
    "dns_other": ("passed", "not DNS over UDP"),
    "dns_fragment": ("dropped", "a fragment"),
    "dns_ip_options": ("dropped", "IP options or extension headers"),
    "dns_bad_address": ("dropped", "not from one host to one host"),
    "dns_malformed": ("dropped", "not a well-formed query"),
    "dns_exempt": ("legacy", "no option, but an exempt source"),
    "dns_legacy": ("legacy", "no option, but let through"),
    "dns_sent_to_tcp": ("dropped", "no option: told to use TCP"),
    "dns_over_rate": ("dropped", "no option, and too many from its network"),
    "dns_no_secret": ("dropped", "no secret value for its time"),
    "dns_bad_mac": ("dropped", "a wrong MAC"),
    "dns_no_origin": ("dropped", "the source is no AS's"),
    "dns_wrong_origin": ("dropped", "the source is another AS's"),
    "dns_stale": ("dropped", "a timestamp far from our clock"),
    "dns_before_start": ("dropped", "a timestamp from before the guard started"),
    "dns_replayed": ("dropped", "seen before"),
    "dns_verified": ("verified", "authentic"),
    "dns_unsigned": ("legacy", "a response to no verified query"),
    "dns_signed": ("stamped", "authenticated"),
    "dns_signed_truncated": ("stamped", "truncated, and authenticated"),
}
