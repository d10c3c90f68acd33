// The option lists of IPv4 and TCP, which share one layout.
#pragma once

#include <cstddef>
#include <cstdint>

namespace passgate {

inline constexpr uint8_t kEndOfOptions = 0;
inline constexpr uint8_t kNopOption = 1;

// Calls `visit(option, size)` for each option with a length, up to the end or the first malformed one.
template <typename Visit>
void for_each_option(uint8_t* at, const uint8_t* end, Visit visit) {
  while (at < end && *at != kEndOfOptions) {
    if (*at == kNopOption) {
      at++;
      continue;
    }
    if (end - at < 2 || at[1] < 2 || at[1] > end - at) return;
    size_t size = at[1];
    visit(at, size);
    at += size;
  }
}

}  // namespace passgate
