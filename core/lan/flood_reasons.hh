// The reasons of counter-flooding: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_FLOOD_REASONS(X) \
  X(flood_other, passed)          \
  /* receiving */                 \
  X(flood_calm, passed)           \
  X(flood_queued, passed)         \
  X(flood_copy, dropped)          \
  X(flood_bare, dropped)          \
  X(flood_unicast, dropped)       \
  X(flood_unpadded, dropped)      \
  X(flood_malformed, dropped)     \
  /* sending */                   \
  X(flood_once, passed)           \
  X(flood_started, passed)        \
  X(flood_too_soon, passed)       \
  X(flood_backlog, passed)        \
  X(flood_too_big, dropped)
