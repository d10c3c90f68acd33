// A verifier's record of the positions that one sender has used.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/prefetch.hh"

namespace passgate::fpac {

class Window {
 public:
  static constexpr uint64_t kSize = 2048;

  enum class Result : uint8_t { fresh, replayed, unconfirmed_jump };

  // Takes an authentic position. The paper's window ignores one that is far ahead, and so never recovers from
  // a long burst of losses. Where authenticity is too weak to trust a single packet, `confirm_jumps` asks for
  // three.
  Result admit(uint64_t position, bool confirm_jumps) {
    if (confirm_jumps && position >= highest_ + started_ + kSize) return note_jump(position);
    return mark(position) ? Result::fresh : Result::replayed;
  }

  void prefetch(uint64_t position) const {
    prefetch_line(&highest_);
    prefetch_line(&seen_[position % kSize / 64]);
  }

 private:
  // False if the position was seen, or is too old to tell.
  bool mark(uint64_t position) {
    if (position > highest_) slide_to(position);
    uint64_t& word = seen_[position % kSize / 64];
    uint64_t bit = uint64_t{1} << position % 64;
    if (highest_ - position >= kSize || word & bit) return false;
    word |= bit;
    started_ = true;
    return true;
  }
  void slide_to(uint64_t position);
  Result note_jump(uint64_t position);

  bool started_ = false;
  uint64_t highest_ = 0;
  std::array<uint64_t, kSize / 64> seen_{};  // a bit for each position, modulo the size
  std::array<uint64_t, 2> jumps_{};
  size_t jump_count_ = 0;
};

}  // namespace passgate::fpac
