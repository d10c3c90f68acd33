#include "core/replay/suppressor.hh"

#include <algorithm>

#include "core/hot_path.hh"
#include "core/net/bytes.hh"

namespace passgate::replay {
namespace {

// Packets whose reads start together. Misses in the TLB overlap only within such a burst.
constexpr size_t kBurst = 4;
constexpr unsigned kOriginal = 0;
constexpr unsigned kDemotedCopy = 1;

}  // namespace

void Suppressor::check(const Packet* packets, size_t count, Outcome* outcomes, size_t thread) {
  run_hot([&] { check_batch(packets, count, outcomes, thread); });
}

void Suppressor::check_batch(const Packet* packets, size_t count, Outcome* outcomes, size_t thread) {
  Block digests[kMaxBatch];
  for (size_t i = 0; i < count; i++) {
    store32(&digests[i][0], packets[i].source.as);
    store32(&digests[i][4], packets[i].sequence);
    store32(&digests[i][8], packets[i].nonce);
    store32(&digests[i][12], packets[i].previous_as);
  }
  digests_[thread].apply(digests, count);

  // Making the masks fills the wait for the memory.
  size_t places[kMaxBatch];
  Bits masks[kMaxBatch];
  for (size_t first = 0; first < count; first += kBurst) {
    size_t end = std::min(first + kBurst, count);
    for (size_t i = first; i < end; i++) {
      places[i] = filters_.locate(digests[i]);
      windows_.prefetch(packets[i].source);
    }
    for (size_t i = first; i < end; i++) filters_.make_mask(digests[i], kOriginal, masks[i]);
  }

  std::lock_guard turn(lock_);
  checked_ += count;
  uint64_t now = 0;
  for (size_t i = 0; i < count; i++) {
    if (i == 0 || packets[i].time != packets[i - 1].time) filters_.advance(now = elapsed(packets[i].time));
    Windows::Result result = windows_.check(packets[i].source, packets[i].sequence, now);
    if (result != Windows::Result::inside) {
      outcomes[i] = result == Windows::Result::stale ? Outcome::stale : Outcome::table_full;
      continue;
    }
    bool seen = filters_.contains(places[i], masks[i]);
    if (packets[i].demoted) {
      filters_.make_mask(digests[i], kDemotedCopy, masks[i]);
      seen |= filters_.contains(places[i], masks[i]);
    }
    if (!seen) filters_.insert(places[i], masks[i]);
    outcomes[i] = seen ? Outcome::duplicate : Outcome::fresh;
  }
}

Suppressor::Gauges Suppressor::gauges(uint64_t time) {
  std::lock_guard turn(lock_);
  if (start_) filters_.advance(elapsed(time));
  return {checked_, windows_.size(), filters_.fill(), filters_.load(), filters_.overloads()};
}

uint64_t Suppressor::elapsed(uint64_t time) {
  if (!start_) start_ = time;
  latest_ = std::max(latest_, time);
  return latest_ - *start_;
}

}  // namespace passgate::replay
