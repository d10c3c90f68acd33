// The client's side, for a sender that knows nothing of puzzles. Its retransmissions show that a request went
// unanswered, so each of them is paid for, with a harder puzzle than the last.
#pragma once

#include "core/lan/puzzles/beacons.hh"
#include "core/lan/puzzles/terms.hh"
#include "core/time.hh"

namespace passgate::puzzles {

struct BidderSettings : Terms {
  uint32_t mtu = 1500;
  bool eager = false;  // pays for a request's first copy too
  bool active = true;
};

// A puzzle to solve. It shares nothing with the bidder, so any thread may take its time over it.
struct Job {
  Digest id;
  Puzzle puzzle;
  Footer footer;
  uint16_t padding;
  uint8_t copies;
  Buffer frame;  // the unpaid request
};

// One thread at a time.
class Bidder {
 public:
  static constexpr size_t kMaxRequests = 256;
  static constexpr uint64_t kMemory = 30 * kSecond;  // of a request that is not repeated

  explicit Bidder(BidderSettings settings) : settings_(std::move(settings)) {}

  // Concludes an outgoing frame. Returns the frame to send in its place, or nothing.
  Buffer take(Frame& frame, const Beacons* beacons);
  // Concludes a frame from the wire, which may be an alert. It is never taken for a request: a stranger could
  // else have its own puzzles solved here.
  void hear(Frame& frame);

  // The easiest that waits, so that requests which someone provokes again and again cannot starve a new one.
  std::optional<Job> next_job();
  // The paid frame, to be sent `job.copies` times.
  Buffer finish(Job& job, View answer);

  bool has_work() const { return unfinished_ > 0; }
  void set_active(bool active) { settings_.active = active; }

 private:
  struct Sent {
    Digest id;
    uint64_t tag;
    uint64_t seen;
    Buffer frame;
    uint16_t difficulty = 0;  // of the last bid
    bool inquiring = false;   // an alert is welcome
    bool solving = false;
  };

  Reason take_request(const Frame& frame, const Carrier& carrier, const Beacons* beacons, Buffer& instead);
  Reason take_alert(const Carrier& carrier, const Alert& alert);
  Sent* remember(const Request& request, const Carrier& carrier, uint64_t now, bool& known);
  Reason bid(Sent& sent, const Carrier& carrier, const Alert& terms);
  Carrier open(Buffer& frame) const;

  BidderSettings settings_;
  std::vector<Sent> sent_;
  std::vector<Job> jobs_;  // at most one for each of `sent_`
  size_t unfinished_ = 0;
  uint8_t attempt_ = 0;
};

}  // namespace passgate::puzzles
