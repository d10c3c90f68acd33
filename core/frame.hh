// The unit of work: an Ethernet frame in the caller's memory, and what became of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "core/reason.hh"

namespace passgate {

// The most frames in one batch: enough to hide memory latency, few enough to stay in the first-level cache.
inline constexpr size_t kMaxBatch = 32;

enum class Exit : uint8_t {
  onward,
  aside,  // forwarded by the step's second way: unverified, control, or back to Linux
  dropped,
  replaced,  // new frames take its place
};

struct Frame {
  uint8_t* data;
  uint32_t length;
  Reason reason;
  Exit exit;
  uint64_t time;  // in nanoseconds, for the steps that ask for it

  // Records the reason, and the exit unless the reason's verdict is to drop.
  void conclude(Reason why, Exit way = Exit::onward) {
    reason = why;
    exit = verdict_of(why) == Verdict::dropped ? Exit::dropped : way;
  }

  // Opens a gap before `at` by moving the bytes in front of it into the headroom. Returns the gap.
  uint8_t* insert(uint8_t* at, size_t size) {
    std::memmove(data - size, data, at - data);
    data -= size;
    length += size;
    return at - size;
  }

  // Removes the bytes at `at` by moving those in front of them up.
  void remove(const uint8_t* at, size_t size) {
    std::memmove(data + size, data, at - data);
    data += size;
    length -= size;
  }
};

// A frame that a step made itself. It leaves directly before frame `cause` of the batch.
struct NewFrame {
  size_t cause;
  Exit exit;
  std::vector<uint8_t> bytes;
};

}  // namespace passgate
