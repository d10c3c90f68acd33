// Decides whether the LAN is under attack, from the times at which handshakes arrive.
#pragma once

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

class Detector {
 public:
  explicit Detector(const Settings& settings)
      : in_second_(settings.threshold, kSecond), in_period_(settings.verify, settings.period) {}

  void add(uint64_t now) {
    in_second_.add(now);
    in_period_.add(now);
  }
  bool attacked(uint64_t now) const { return in_second_.exceeded(now) || in_period_.exceeded(now); }

 private:
  RateWatch in_second_;
  RateWatch in_period_;  // or a second's worth of checks could be had in one burst
};

}  // namespace passgate::flood
