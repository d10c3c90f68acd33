// Offsets in a UDP header, and its size.
#pragma once

#include <cstddef>

namespace passgate::udp {

inline constexpr size_t kSourcePort = 0, kDestinationPort = 2, kLength = 4, kChecksum = 6, kSize = 8;

}  // namespace passgate::udp
