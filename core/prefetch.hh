// Starts loading a cache line.
#pragma once

namespace passgate {

// GCC takes a function or loop that only calls __builtin_prefetch to have no effect, and may remove it.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

}  // namespace passgate
