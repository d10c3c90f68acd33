// The parameters of replay suppression, with the paper's letters. Times are in nanoseconds.
#pragma once

#include <cstdint>

#include "core/time.hh"

namespace passgate::replay {

inline constexpr uint64_t kDefaultInterval = 10 * kMillisecond;

struct Settings {
  static constexpr uint32_t kMaxWindow = 1'000'000;
  static constexpr uint32_t kMaxFilters = 16;
  static constexpr uint32_t kMaxBlocks = 1U << 24;  // 1 GiB
  static constexpr uint32_t kMaxHashes = 32;

  uint32_t rate = 14'880'000;              // r, packets per second
  uint64_t jitter = 100 * kMillisecond;    // sigma
  uint64_t interval = kDefaultInterval;    // T
  uint64_t delay = kDefaultInterval / 10;  // Delta
  uint32_t window = 11;                    // M
  uint32_t filters = 2;                    // N
  uint64_t rotation = 150 * kMillisecond;  // L
  uint32_t blocks = 1U << 18;              // m / 512
  uint32_t hashes = 11;                    // k

  // Throws an InputError that names the inequality which these settings break.
  void check() const;
};

}  // namespace passgate::replay
