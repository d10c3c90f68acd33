// The reasons of the link layer: a part of the list in core/reason.hh. docs/cll-format.md explains them.
#pragma once

#define PASSGATE_CLL_REASONS(X)   \
  X(cll_sealed, stamped)          \
  X(cll_signed, stamped)          \
  X(cll_held, passed)             \
  X(cll_resolving, passed)        \
  X(cll_handshake, passed)        \
  X(cll_legacy, legacy)           \
  X(cll_unicast_ok, verified)     \
  X(cll_signed_ok, verified)      \
  X(cll_request_ok, verified)     \
  X(cll_reply_ok, verified)       \
  X(cll_control, verified)        \
  X(cll_retransmission, passed)   \
  X(cll_conflict, dropped)        \
  X(cll_not_for_us, dropped)      \
  X(cll_unprotected, dropped)     \
  X(cll_malformed, dropped)       \
  X(cll_other_type, dropped)      \
  X(cll_too_big, dropped)         \
  X(cll_no_certificate, dropped)  \
  X(cll_bad_certificate, dropped) \
  X(cll_expired, dropped)         \
  X(cll_bad_signature, dropped)   \
  X(cll_bad_tag, dropped)         \
  X(cll_stale, dropped)           \
  X(cll_replayed, dropped)        \
  X(cll_unsolicited, dropped)     \
  X(cll_no_session, dropped)      \
  X(cll_foreign_source, dropped)  \
  X(cll_not_router, dropped)      \
  X(cll_dhcp, dropped)            \
  X(cll_dhcp_outside, dropped)    \
  X(cll_over_budget, dropped)     \
  X(cll_full, dropped)
