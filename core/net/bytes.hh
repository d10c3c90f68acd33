// Big-endian loads and stores at any alignment.
#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>

namespace passgate {

template <typename T>
inline T load_raw(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <typename T>
inline void store_raw(uint8_t* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

inline uint16_t load16(const uint8_t* at) { return be16toh(load_raw<uint16_t>(at)); }
inline uint32_t load32(const uint8_t* at) { return be32toh(load_raw<uint32_t>(at)); }
inline uint64_t load64(const uint8_t* at) { return be64toh(load_raw<uint64_t>(at)); }

inline void store16(uint8_t* at, uint16_t value) { store_raw<uint16_t>(at, htobe16(value)); }
inline void store32(uint8_t* at, uint32_t value) { store_raw<uint32_t>(at, htobe32(value)); }
inline void store64(uint8_t* at, uint64_t value) { store_raw<uint64_t>(at, htobe64(value)); }

}  // namespace passgate
