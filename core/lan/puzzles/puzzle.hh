// The two kinds of puzzle behind one interface.
#pragma once

#include <atomic>
#include <optional>

#include "core/lan/puzzles/digest.hh"

namespace passgate::puzzles {

enum class Scheme : uint8_t { inquiry, square_root, hash };

inline constexpr uint16_t kMaxHashBits = 32;

// Zero for an inquiry, and where the scheme has no such difficulty.
size_t answer_size(Scheme scheme, unsigned difficulty);
// The least difficulty above this one, which about doubles the work; or the same, if it is the scheme's last.
uint16_t harder(Scheme scheme, uint16_t difficulty);

// The difficulty must be one of its scheme's.
struct Puzzle {
  Scheme scheme;
  uint16_t difficulty;
  Digest seed;

  // Gives up a hash reversal, which may take minutes, once `stop` is set.
  std::optional<Buffer> solve(const std::atomic<bool>* stop = nullptr) const;
  bool verify(View answer) const;
};

}  // namespace passgate::puzzles
