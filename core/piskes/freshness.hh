// Lets each authenticated message through once, in fixed memory. Its timestamp must be near our clock, and
// Bloom filters remember its MAC for as long as that can hold.
#pragma once

#include <optional>

#include "core/crypto/ciphers.hh"
#include "core/frame.hh"
#include "core/replay/filters.hh"
#include "core/threads.hh"

namespace passgate::piskes {

// Threads may share one.
class Freshness {
 public:
  // Times are in nanoseconds.
  struct Settings {
    uint64_t window = 5 * kSecond;  // how far a timestamp may be from our clock, either way
    uint32_t rate = 200'000;        // the messages a second that the filters are sized for

    // Throws an InputError if the filters would be too large.
    replay::Settings filters() const;
  };

  enum class Answer : uint8_t { fresh, stale, early, duplicate };

  struct Message {
    Block mac;
    uint64_t timestamp;  // in Unix milliseconds
    uint64_t now;        // in Unix nanoseconds
    Answer answer;
  };

  Freshness(const Settings& settings, size_t threads);

  // The filters do not outlive the process. So what was stamped before this Unix time is `early`.
  void refuse_before(uint64_t time) { floor_ = time / kMillisecond; }

  bool is_near(uint64_t timestamp, uint64_t now) const {
    return timestamp + window_ >= now / kMillisecond && timestamp <= now / kMillisecond + window_;
  }

  // For at most kMaxBatch messages, whose MACs must be right: a forged one could shut out its original.
  void check(Message* messages, size_t count, size_t thread);

  // The insertions of this turn of the filters or the last, over those that `rate` allows.
  double load();

 private:
  uint64_t window_;  // in milliseconds, like the next
  std::atomic<uint64_t> floor_{0};
  PerThread<Aes128> digests_;  // a sender knows its MACs, and must not be able to aim at a filter's block
  SpinLock lock_;
  replay::Filters filters_;
  uint64_t latest_ = 0;
};

}  // namespace passgate::piskes
