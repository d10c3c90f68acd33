// The Internet checksum (RFC 1071).
#pragma once

#include <cstddef>

#include "core/net/bytes.hh"

namespace passgate {

// Adds big-endian words to `sum`. Sums of parts add up, if every part starts at an even offset.
inline uint64_t add_words(const uint8_t* data, size_t size, uint64_t sum = 0) {
  size_t i = 0;
  for (; i + 4 <= size; i += 4) sum += load32(data + i);
  for (; i < size; i++) sum += static_cast<uint32_t>(data[i]) << (i % 2 ? 0 : 8);
  return sum;
}

// The checksum for a sum. It is zero if the sum already included a right checksum.
inline uint16_t checksum_of(uint64_t sum) {
  // Adding a number to itself with its halves swapped leaves their sum, with the carry, in the upper half.
  auto half = static_cast<uint32_t>((sum + (sum << 32 | sum >> 32)) >> 32);
  return ~((half + (half << 16 | half >> 16)) >> 16);
}

}  // namespace passgate
