// The maximum segment size in a TCP SYN.
#pragma once

#include <cstddef>
#include <cstdint>

namespace passgate::tcp {

inline constexpr size_t kHeaderSize = 20;

inline bool is_syn(const uint8_t* segment, size_t length) {
  return length >= kHeaderSize && segment[13] & 0x02;
}

// Lowers an MSS option above `limit`, and says whether there was one. A wrong checksum stays wrong.
bool clamp_mss(uint8_t* segment, size_t length, uint16_t limit);

}  // namespace passgate::tcp
