// The reasons of puzzles and beacons: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_PUZZLE_REASONS(X) \
  X(puzzle_other, passed)          \
  /* the guard */                  \
  X(puzzle_paid, verified)         \
  X(puzzle_unpaid, legacy)         \
  X(puzzle_copy, passed)           \
  X(puzzle_alerted, dropped)       \
  X(puzzle_required, dropped)      \
  X(puzzle_outbid, dropped)        \
  X(puzzle_duplicate, dropped)     \
  X(puzzle_malformed, dropped)     \
  X(puzzle_fragment, dropped)      \
  X(puzzle_terms, dropped)         \
  X(puzzle_unpadded, dropped)      \
  X(puzzle_stale, dropped)         \
  X(puzzle_wrong, dropped)         \
  /* the solver */                 \
  X(puzzle_free, passed)           \
  X(puzzle_solving, stamped)       \
  X(puzzle_busy, passed)           \
  X(puzzle_no_room, passed)        \
  X(puzzle_alert, passed)          \
  X(puzzle_unheeded, passed)       \
  X(puzzle_stray_alert, dropped)
