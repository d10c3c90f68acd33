#include "core/replay/suppressor.hh"

#include <algorithm>

#include "core/net/bytes.hh"

namespace passgate::replay {
namespace {

constexpr unsigned kOriginal = 0;
constexpr unsigned kDemotedCopy = 1;

}  // namespace

void Suppressor::check(const Packet* packets, size_t count, Outcome* outcomes) {
  checked_ += count;
  Block digests[kMaxBatch];
  for (size_t i = 0; i < count; i++) {
    windows_.prefetch(packets[i].source);
    store32(&digests[i][0], packets[i].source.as);
    store32(&digests[i][4], packets[i].sequence);
    store32(&digests[i][8], packets[i].nonce);
    store32(&digests[i][12], packets[i].previous_as);
  }
  digest_.apply(digests, count);

  size_t places[kMaxBatch];
  for (size_t i = 0; i < count; i++) places[i] = filters_.locate(digests[i]);
  Bits masks[kMaxBatch];
  for (size_t i = 0; i < count; i++) masks[i] = filters_.mask(digests[i], kOriginal);

  for (size_t i = 0; i < count; i++) {
    uint64_t now = elapsed(packets[i].time);
    filters_.advance(now);
    Windows::Result result = windows_.check(packets[i].source, packets[i].sequence, now);
    if (result != Windows::Result::inside) {
      outcomes[i] = result == Windows::Result::stale ? Outcome::stale : Outcome::table_full;
      continue;
    }
    bool seen = filters_.contains(places[i], masks[i]);
    if (packets[i].demoted) {
      masks[i] = filters_.mask(digests[i], kDemotedCopy);
      seen |= filters_.contains(places[i], masks[i]);
    }
    if (!seen) filters_.insert(places[i], masks[i]);
    outcomes[i] = seen ? Outcome::duplicate : Outcome::fresh;
  }
}

uint64_t Suppressor::elapsed(uint64_t time) {
  if (!start_) start_ = time;
  latest_ = std::max(latest_, time);
  return latest_ - *start_;
}

}  // namespace passgate::replay
