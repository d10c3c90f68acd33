// Replay suppression, from "The Case for In-Network Replay Suppression". A sequence window refuses old
// packets, and Bloom filters remember the recent ones. docs/replay.md has the rules.
#pragma once

#include <optional>

#include "core/crypto/ciphers.hh"
#include "core/frame.hh"
#include "core/replay/filters.hh"
#include "core/replay/windows.hh"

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

class Suppressor {
 public:
  // The secret keys the digests, so that nobody can aim packets at chosen bits.
  Suppressor(const Settings& settings, const Block& secret, Window* slots, size_t slot_count)
      : digest_(secret), filters_(settings), windows_(settings, slots, slot_count) {}

  // Takes at most kMaxBatch packets, in their order of arrival.
  void check(const Packet* packets, size_t count, Outcome* outcomes);

  // Rotates the filters as a packet at this time would, so that their gauges fall when the traffic stops.
  void pass_time(uint64_t time) {
    if (start_) filters_.advance(elapsed(time));
  }

  const Filters& filters() const { return filters_; }
  const Windows& windows() const { return windows_; }
  uint64_t checked() const { return checked_; }

 private:
  uint64_t elapsed(uint64_t time);

  Aes128 digest_;
  Filters filters_;
  Windows windows_;
  std::optional<uint64_t> start_;  // the time of the first packet
  uint64_t latest_ = 0;
  uint64_t checked_ = 0;
};

}  // namespace passgate::replay
