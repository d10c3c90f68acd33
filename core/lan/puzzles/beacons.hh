// The beacons that are in force: the current one, and the one before it. A listener verifies and supplies
// them.
#pragma once

#include <string_view>

#include "core/lan/puzzles/digest.hh"

namespace passgate::puzzles {

class Beacons {
 public:
  static uint32_t epoch_of(const Digest& beacon) { return load32(beacon.data()); }

  // Replaces both, from up to two lines `HEX LIFETIME`, the current one first. Throws InputError.
  void set(std::string_view text, uint64_t now);

  // Each gives null if there is none, or it has expired.
  const Digest* current(uint64_t now) const { return now < held_[0].expiry ? &held_[0].value : nullptr; }
  const Digest* find(uint32_t epoch, uint64_t now) const;

 private:
  struct Held {
    Digest value;
    uint64_t expiry;
  };
  std::array<Held, 2> held_{};
};

}  // namespace passgate::puzzles
