// Lets requests through to a service at the rate that it can bear, those with the hardest puzzles first.
#pragma once

#include <deque>
#include <unordered_set>

#include "core/lan/puzzles/auction.hh"
#include "core/lan/puzzles/beacons.hh"
#include "core/lan/puzzles/terms.hh"
#include "core/time.hh"

namespace passgate::puzzles {

struct GuardSettings : Terms {
  uint32_t rate = 100;  // requests served in a second
  uint32_t burst = 4;
  uint32_t capacity = 256;
  uint64_t wait = kSecond;                   // the longest in the queue
  uint64_t challenge_period = 10 * kSecond;  // a challenge lasts one to two
  uint32_t remembered = 65536;               // spent puzzles
  uint64_t ethernet = 0;                     // where alerts for broadcast frames come from
  bool unpaid = true;                        // whether they get what capacity is left
  bool alerts = true;
  bool active = true;  // if not, every request counts as unpaid
};

// One thread at a time.
class Guard {
 public:
  static constexpr size_t kCopySlots = 16384;
  static constexpr uint64_t kCopyLifetime = 5 * kSecond;

  struct Gauges {
    uint64_t served, length, evicted, expired, price;
  };

  Guard(GuardSettings settings, const Digest& secret);

  // Concludes the frame. A request leaves later, from `serve`. `beacons` is null if puzzles need none.
  // Returns the alert to send, or nothing.
  Buffer take(Frame& frame, const Beacons* beacons);
  // The next request whose turn has come, without its payment, or nothing.
  Buffer serve(uint64_t now);
  // How long until `serve` may give another. Nothing if none waits.
  std::optional<uint64_t> next_turn() const;

  void set_active(bool active) { settings_.active = active; }
  Gauges gauges() const { return {served_, queue_.size(), queue_.evicted(), queue_.expired(), price()}; }

 private:
  struct Copies {
    uint64_t name;
    uint64_t expiry;
    uint8_t count;
  };

  void advance(uint64_t now);
  uint64_t delay() const;
  // The least difficulty that would now get a place.
  uint16_t price() const;
  Reason admit_unpaid(const Carrier& carrier, const Request& request);
  Reason admit_paid(const Carrier& carrier, const Request& request, const Footer& footer,
                    const Beacons* beacons);
  bool completes_copies(const Digest& seed, View answer);
  Freshness freshness(const Beacons* beacons) const;
  uint32_t epoch() const { return now_ / settings_.challenge_period; }
  Digest challenge(uint32_t epoch, const Digest& id) const;
  Alert alert(const Request& request, const Beacons* beacons) const;

  GuardSettings settings_;
  Digest secret_;
  DigestHash table_hash_;
  Auction queue_;
  std::unordered_set<Digest, DigestHash> spent_;  // the seeds of served requests
  std::deque<Digest> spent_in_order_;
  std::vector<Copies> copies_;
  uint64_t now_ = 0;
  uint64_t busy_until_ = 0;  // when the service will have done all that it was given
  uint64_t served_ = 0;
};

}  // namespace passgate::puzzles
