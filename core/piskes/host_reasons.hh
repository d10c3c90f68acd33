// The reasons of PISKES between hosts: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_HOST_REASONS(X)   \
  /* either way */                 \
  X(host_uncovered, legacy)        \
  X(host_fragment_held, passed)    \
  X(host_bad_fragment, dropped)    \
  X(host_bad_transport, dropped)   \
  X(host_no_key, dropped)          \
  /* leaving */                    \
  X(host_stamped, stamped)         \
  X(host_stamped_own, stamped)     \
  X(host_no_origin, dropped)       \
  /* arriving */                   \
  X(host_verified, verified)       \
  X(host_quote_repaired, legacy)   \
  X(host_unauthenticated, dropped) \
  X(host_bad_format, dropped)      \
  X(host_stale, dropped)           \
  X(host_wrong_origin, dropped)    \
  X(host_bad_mac, dropped)         \
  X(host_wrong_port, dropped)      \
  X(host_replayed, dropped)        \
  /* routers' errors */            \
  X(icmp_signed, stamped)          \
  X(icmp_verified, verified)       \
  X(icmp_unsigned, legacy)         \
  X(icmp_no_key, legacy)           \
  X(icmp_refused, dropped)         \
  X(icmp_stale, dropped)           \
  X(icmp_wrong_origin, dropped)    \
  X(icmp_forged, dropped)          \
  X(icmp_replayed, dropped)
