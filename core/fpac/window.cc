#include "core/fpac/window.hh"

#include <algorithm>

namespace passgate::fpac {

Window::Result Window::admit(uint64_t position, bool confirm_jumps) {
  if (confirm_jumps && position >= highest_ + started_ + kSize) return note_jump(position);
  return mark(position) ? Result::fresh : Result::replayed;
}

// False if the position was seen, or is too old to tell.
bool Window::mark(uint64_t position) {
  if (position > highest_) {
    if (position - highest_ >= kSize) {
      seen_.reset();
    } else {
      for (uint64_t passed = position; passed > highest_; passed--) seen_[passed % kSize] = false;
    }
    highest_ = position;
  }
  if (highest_ - position >= kSize || seen_[position % kSize]) return false;
  seen_[position % kSize] = true;
  started_ = true;
  return true;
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
