// Rotating blocked Bloom filters.
//
// A digest has the same block and bits in every filter, and those blocks lie side by side, so one mask and
// one run of cache lines serve a whole query. A block is emptied when it is first written in a new turn.
#pragma once

#include "core/crypto/block.hh"
#include "core/huge_pages.hh"
#include "core/replay/settings.hh"

namespace passgate::replay {

// One cache line of a filter, or the bits that a digest sets in it.
struct alignas(64) Bits {
  using Vector = uint64_t __attribute__((vector_size(64)));
  Vector words;

  bool contains(const Bits& mask) const {
    Vector missing = mask.words & ~words;
    return ((missing[0] | missing[1]) | (missing[2] | missing[3]) | (missing[4] | missing[5]) |
            (missing[6] | missing[7])) == 0;
  }
};

class Filters {
 public:
  explicit Filters(const Settings& settings);

  // Where a digest belongs. This starts loading the blocks.
  size_t locate(const Block& digest) const;
  // Each `variant` of a digest gives independent bits.
  void make_mask(const Block& digest, unsigned variant, Bits& mask) const;

  // Rotates as `now` requires. It counts from zero, and never decreases.
  void advance(uint64_t now) {
    if (now >= turn_ends_) rotate(now);
  }
  bool contains(size_t place, const Bits& mask) const;
  void insert(size_t place, const Bits& mask);

  // The share of bits set in the fullest filter, from a sample.
  double fill() const;
  // The insertions of this turn or the last, over those that the plan allows.
  double load() const;
  uint64_t overloads() const { return overloads_; }

 private:
  // A block that nothing has touched for 256 of its filter's turns shows its old bits again. That can only
  // add a false positive, no likelier than at the load which set them.
  using Tag = uint8_t;

  void rotate(uint64_t now);

  Settings settings_;
  uint64_t planned_;  // insertions in a turn
  HugeVector<Bits> blocks_;
  HugeVector<Tag> tags_;  // of each block

  uint64_t turn_ = 0;
  uint64_t turn_ends_;
  size_t writable_ = 0;
  Tag live_[Settings::kMaxFilters] = {};  // the tag that counts in each filter

  uint64_t inserted_ = 0;
  uint64_t inserted_before_ = 0;
  uint64_t overloads_ = 0;
};

}  // namespace passgate::replay
