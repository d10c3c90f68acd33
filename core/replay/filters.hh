// Rotating blocked Bloom filters.
//
// A digest has the same block and bits in every filter, and those blocks lie side by side, so one mask and
// one run of cache lines serve a whole query. A block is emptied when it is first written in a new turn.
#pragma once

#include "core/crypto/block.hh"
#include "core/huge_pages.hh"
#include "core/net/bytes.hh"
#include "core/replay/settings.hh"
#include "core/prefetch.hh"

namespace passgate::replay {

// One cache line of a filter, or the bits that a digest sets in it.
struct alignas(64) Bits {
  using Half = uint64_t __attribute__((vector_size(32), may_alias));

  uint64_t words[8];

  Half& half(size_t number) { return reinterpret_cast<Half*>(words)[number]; }
  const Half& half(size_t number) const { return reinterpret_cast<const Half*>(words)[number]; }

  bool contains(const Bits& mask) const {
    Half missing = (mask.half(0) & ~half(0)) | (mask.half(1) & ~half(1));
    return ((missing[0] | missing[1]) | (missing[2] | missing[3])) == 0;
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
  static constexpr unsigned kBitsPerBlock = 512;
  static constexpr unsigned kPositionBits = 9;
  static constexpr unsigned kPositionsPerWord = 64 / kPositionBits;

  // Stretches a digest, which is secret and uniform already, to more bits than it has.
  static uint64_t mix(uint64_t word) {
    word = (word ^ word >> 32) * 0xD6E8FEB86659FD93;
    return word ^ word >> 32;
  }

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

inline size_t Filters::locate(const Block& digest) const {
  size_t place = (uint64_t{load32(digest.data())} * settings_.blocks >> 32) * settings_.filters;
  prefetch_line(&tags_[place]);
  for (size_t filter = 0; filter < settings_.filters; filter++) prefetch_line(&blocks_[place + filter]);
  return place;
}

inline void Filters::make_mask(const Block& digest, unsigned variant, Bits& mask) const {
  uint64_t step = load_raw<uint64_t>(digest.data());
  uint64_t state = load_raw<uint64_t>(digest.data() + 8) + variant * 0x9E3779B97F4A7C15;
  mask.half(0) = mask.half(1) = Bits::Half{};
  auto set = [&](uint64_t position) {
    mask.words[position % kBitsPerBlock / 64] |= uint64_t{1} << position % 64;
  };
  unsigned left = settings_.hashes;
  for (; left >= kPositionsPerWord; left -= kPositionsPerWord) {
    state = mix(state) + step;
    for (unsigned i = 0; i < kPositionsPerWord; i++) set(state >> i * kPositionBits);
  }
  for (state = mix(state) + step; left > 0; left--, state >>= kPositionBits) set(state);
}

inline bool Filters::contains(size_t place, const Bits& mask) const {
  for (size_t filter = 0; filter < settings_.filters; filter++) {
    if (blocks_[place + filter].contains(mask) && tags_[place + filter] == live_[filter]) return true;
  }
  return false;
}

inline void Filters::insert(size_t place, const Bits& mask) {
  Bits& block = blocks_[place + writable_];
  Tag& tag = tags_[place + writable_];
  Tag live = live_[writable_];
  overloads_ += inserted_++ == planned_;
  uint64_t keep = -uint64_t{tag == live};
  for (size_t half : {0, 1}) block.half(half) = (block.half(half) & keep) | mask.half(half);
  tag = live;
}

}  // namespace passgate::replay
