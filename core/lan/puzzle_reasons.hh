// The reasons of puzzles and beacons: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_PUZZLE_REASONS(X)
