#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace passgate {

inline constexpr size_t kBlockSize = 16;
using Block = std::array<uint8_t, kBlockSize>;

}  // namespace passgate
