// Gives frames the time that the core needs: the system's, read once for a batch, or their own timestamps.
#pragma once

#include <click/config.h>
#include <click/timestamp.hh>

#include <algorithm>
#include <atomic>

#include "arguments.hh"
#include "core/frame.hh"

CLICK_DECLS

class FrameClock {
 public:
  // For a CLOCK argument.
  static auto arg() {
    return choice_arg<FrameClock>({{"system", FrameClock(false)}, {"packets", FrameClock(true)}});
  }

  explicit FrameClock(bool from_packets = false) : from_packets_(from_packets) {}

  // For durations.
  void set_steady_time(passgate::Frame* frames, size_t count) const {
    if (!from_packets_) set(frames, count, Timestamp::now_steady().nsecval());
  }

  // Unix time, except that it keeps going forwards when the system clock is set back.
  void set_unix_time(passgate::Frame* frames, size_t count) const {
    if (from_packets_) return;
    int64_t wall =
        Timestamp::now().nsecval();  // first, so that a pause between the two cannot raise the offset
    int64_t steady = Timestamp::now_steady().nsecval();
    int64_t offset = offset_;
    while (offset < wall - steady && !offset_.compare_exchange_weak(offset, wall - steady)) {
    }
    set(frames, count, steady + std::max(offset, wall - steady));
  }

 private:
  static void set(passgate::Frame* frames, size_t count, uint64_t time) {
    for (size_t i = 0; i < count; i++) frames[i].time = time;
  }

  bool from_packets_;
  static inline std::atomic<int64_t> offset_{INT64_MIN};  // the largest seen, on any thread
};

CLICK_ENDDECLS
