// Option lists. IPv4 and TCP share one layout, and IPv6 has another.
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

// The same for IPv6, whose lengths leave out an option's first two bytes and whose only short option is Pad1.
template <typename Visit>
void for_each_ipv6_option(uint8_t* at, const uint8_t* end, Visit visit) {
  constexpr uint8_t kPad1 = 0;
  while (at < end) {
    if (*at == kPad1) {
      at++;
      continue;
    }
    if (end - at < 2 || at[1] + 2 > end - at) return;
    visit(at, at[1] + size_t{2});
    at += at[1] + 2;
  }
}

}  // namespace passgate
