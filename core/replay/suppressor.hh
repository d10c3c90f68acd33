// Replay suppression, from "The Case for In-Network Replay Suppression". A sequence window refuses old
// packets, and Bloom filters remember the recent ones. docs/replay.md has the rules.
#pragma once

#include <mutex>
#include <optional>

#include "core/crypto/ciphers.hh"
#include "core/frame.hh"
#include "core/replay/filters.hh"
#include "core/replay/windows.hh"
#include "core/threads.hh"

namespace passgate::replay {

// An authentic packet. Its MAC covers all of this but `demoted` and `time`.
struct Packet {
  Source source;
  uint32_t sequence;
  uint32_t nonce;
  uint32_t previous_as;  // zero at the destination
  bool demoted;
  uint64_t time;
};

enum class Outcome : uint8_t { fresh, stale, duplicate, table_full };

// All threads share one, so that every copy of a packet meets the same filter. They take turns, a batch at a
// time, for the part that reads and writes it.
class Suppressor {
 public:
  // The secret keys the digests, so that nobody can aim packets at chosen bits.
  Suppressor(const Settings& settings, const Block& secret, Window* slots, size_t slot_count,
             size_t threads = 1)
      : digests_(threads, secret),
        lock_(threads),
        filters_(settings),
        windows_(settings, slots, slot_count) {}

  // Takes at most kMaxBatch packets, in their order of arrival.
  void check(const Packet* packets, size_t count, Outcome* outcomes, size_t thread = 0);

  struct Gauges {
    uint64_t checked;
    size_t sources;
    double fill;
    double load;
    uint64_t overloads;
  };
  // Rotates the filters first, as a packet at this time would, so that the gauges fall when the traffic
  // stops.
  Gauges gauges(uint64_t time = 0);

 private:
  void check_batch(const Packet* packets, size_t count, Outcome* outcomes, size_t thread);
  uint64_t elapsed(uint64_t time);

  PerThread<Aes128> digests_;
  SpinLock lock_;  // for all below, but for what is fixed at the start
  Filters filters_;
  Windows windows_;
  std::optional<uint64_t> start_;  // the time of the first packet
  uint64_t latest_ = 0;
  uint64_t checked_ = 0;
};

}  // namespace passgate::replay
