// A token bucket in exact arithmetic, so that every engine gives the same verdicts for the same times.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/time.hh"

namespace passgate::fpac {

class Policer {
 public:
  // The bucket starts full, and keeps its tokens, as far as they fit, when the limits change.
  void set_limits(uint64_t bits_per_second, uint32_t burst_bytes) {
    rate_ = bits_per_second;
    capacity_ = tokens_for(burst_bytes);
    tokens_ = std::min(tokens_, capacity_);
  }

  bool admit(uint32_t bytes, uint64_t now) {
    if (now > latest_) {
      tokens_ = std::min(capacity_, tokens_ + Tokens{now - latest_} * rate_);
      latest_ = now;
    }
    if (tokens_ < tokens_for(bytes)) return false;
    tokens_ -= tokens_for(bytes);
    return true;
  }

 private:
  using Tokens = unsigned __int128;  // billionths of a bit
  static Tokens tokens_for(uint32_t bytes) { return Tokens{bytes} * 8 * kSecond; }

  uint64_t rate_ = 0;
  uint64_t latest_ = 0;
  Tokens capacity_ = 0;
  Tokens tokens_ = ~Tokens{0};
};

}  // namespace passgate::fpac
