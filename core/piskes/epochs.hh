// When a secret value is in use. Each pair of ASes shifts its epoch by an offset of the pair's own, so that
// the world's keys do not all expire at once.
#pragma once

#include "core/piskes/hierarchy.hh"

namespace passgate::piskes {

// The paper's H: the upper half of SplitMix64's output function. The offset is this modulo the epoch's
// length.
inline uint32_t pair_hash(AsId issuer, AsId subject) {
  uint64_t word = issuer * 0x9E3779B97F4A7C15 + subject;
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
  word = (word ^ word >> 27) * 0x94D049BB133111EB;
  return (word ^ word >> 31) >> 32;
}

// From this Unix second on, no pair uses the epoch's secret value.
inline uint64_t end_of_use(Epoch epoch) { return uint64_t{epoch.end} + epoch.length(); }

}  // namespace passgate::piskes
