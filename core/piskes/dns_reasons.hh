// The reasons of the DNS guard: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_DNS_REASONS(X) \
  /* either way */              \
  X(dns_other, passed)          \
  /* any query */               \
  X(dns_fragment, dropped)      \
  X(dns_ip_options, dropped)    \
  X(dns_bad_address, dropped)   \
  X(dns_malformed, dropped)     \
  /* without the option */      \
  X(dns_exempt, legacy)         \
  X(dns_legacy, legacy)         \
  X(dns_sent_to_tcp, dropped)   \
  X(dns_over_rate, dropped)     \
  /* with the option */         \
  X(dns_no_secret, dropped)     \
  X(dns_bad_mac, dropped)       \
  X(dns_no_origin, dropped)     \
  X(dns_wrong_origin, dropped)  \
  X(dns_stale, dropped)         \
  X(dns_before_start, dropped)  \
  X(dns_replayed, dropped)      \
  X(dns_verified, verified)     \
  /* responses */               \
  X(dns_unsigned, legacy)       \
  X(dns_signed, stamped)        \
  X(dns_signed_truncated, stamped)
