// Decides whether the LAN is under attack, from the times at which handshakes arrive.
#pragma once

#include <deque>
#include <unordered_map>

#include "core/lan/flood/settings.hh"

namespace passgate::flood {

// Whether the last `window` has seen more than `limit` events.
class RateWatch {
 public:
  RateWatch(size_t limit, uint64_t window) : window_(window), expiries_(limit + 1) {}

  void add(uint64_t now) {
    expiries_[oldest_] = now + window_;
    oldest_ = (oldest_ + 1) % expiries_.size();
  }
  bool exceeded(uint64_t now) const { return now < expiries_[oldest_]; }

 private:
  uint64_t window_;
  std::vector<uint64_t> expiries_;  // a ring, for the latest events
  size_t oldest_ = 0;
};

// Copies of a handshake count once in a period. Otherwise every honest flood would be an attack itself, and
// call for the next: a LAN with a handshake a second would never be calm again.
class Detector {
 public:
  explicit Detector(const Settings& settings)
      : settings_(settings),
        in_second_(settings.threshold, kSecond),
        in_period_(settings.verify, settings.period) {}

  void add(uint64_t digest, uint64_t now) {
    while (!recent_.empty() && recent_.front().expiry <= now) forget_oldest();
    if (!passed_.emplace(digest, false).second) return;
    // More than `verify` are an attack, however they are counted.
    if (recent_.size() > settings_.verify) forget_oldest();
    recent_.push_back({digest, now + settings_.period});
    in_second_.add(now);
    in_period_.add(now);
  }
  bool attacked(uint64_t now) const { return in_second_.exceeded(now) || in_period_.exceeded(now); }

  // For the handshake that was added last. It is forgotten when that counts again.
  bool has_passed(uint64_t digest) const { return passed_.at(digest); }
  void note_passed(uint64_t digest) { passed_.at(digest) = true; }

 private:
  struct Recent {
    uint64_t digest;
    uint64_t expiry;
  };

  void forget_oldest() {
    passed_.erase(recent_.front().digest);
    recent_.pop_front();
  }

  Settings settings_;
  RateWatch in_second_;
  RateWatch in_period_;                        // or a second's worth of checks could be had in one burst
  std::deque<Recent> recent_;                  // at most `verify` + 1
  std::unordered_map<uint64_t, bool> passed_;  // the same, by digest
};

}  // namespace passgate::flood
