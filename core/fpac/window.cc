#include "core/fpac/window.hh"

#include <algorithm>

namespace passgate::fpac {

void Window::slide_to(uint64_t position) {
  uint64_t at = highest_ + 1;
  for (uint64_t left = std::min(position - highest_, kSize); left > 0;) {
    uint64_t bits = std::min(left, 64 - at % 64);
    seen_[at % kSize / 64] &= ~(~uint64_t{0} >> (64 - bits) << at % 64);
    at += bits;
    left -= bits;
  }
  highest_ = position;
}

Window::Result Window::note_jump(uint64_t position) {
  uint64_t distance = std::max(position, jumps_[0]) - std::min(position, jumps_[0]);
  if (distance >= kSize) jump_count_ = 0;
  if (std::count(jumps_.begin(), jumps_.begin() + jump_count_, position)) return Result::replayed;
  if (jump_count_ < jumps_.size()) {
    jumps_[jump_count_++] = position;
    return Result::unconfirmed_jump;
  }
  for (uint64_t noted : {jumps_[0], jumps_[1], position}) mark(noted);
  jump_count_ = 0;
  return Result::fresh;
}

}  // namespace passgate::fpac
