// A verifier's record of the positions that one sender has used.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>

namespace passgate::fpac {

class Window {
 public:
  static constexpr uint64_t kSize = 2048;

  enum class Result : uint8_t { fresh, replayed, unconfirmed_jump };

  // Takes an authentic position. The paper's window ignores one that is far ahead, and so never recovers from
  // a long burst of losses. Where authenticity is too weak to trust a single packet, `confirm_jumps` asks for
  // three.
  Result admit(uint64_t position, bool confirm_jumps);

 private:
  bool mark(uint64_t position);
  Result note_jump(uint64_t position);

  bool started_ = false;
  uint64_t highest_ = 0;
  std::bitset<kSize> seen_;  // by position modulo the size
  std::array<uint64_t, 2> jumps_{};
  size_t jump_count_ = 0;
};

}  // namespace passgate::fpac
