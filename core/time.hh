// The core reads no clock. Times come in with the frames, in nanoseconds.
#pragma once

#include <cstdint>

namespace passgate {

inline constexpr uint64_t kMicrosecond = 1000;
inline constexpr uint64_t kMillisecond = 1000 * kMicrosecond;
inline constexpr uint64_t kSecond = 1000 * kMillisecond;

}  // namespace passgate
