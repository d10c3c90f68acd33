// The way from the wire to the link layer. Under attack, handshakes wait for the end of a period, and only
// its winners go on.
#pragma once

#include <optional>

#include "core/crypto/cmac.hh"
#include "core/lan/flood/detector.hh"
#include "core/lan/flood/selection.hh"

namespace passgate::flood {

class Receiver {
 public:
  struct Counts {
    uint64_t periods = 0;
    uint64_t selected = 0;
    uint64_t discarded = 0;  // copies of winners too
  };

  // The secret keeps an attacker from making digests collide.
  Receiver(const Settings& settings, const Block& secret);

  // Concludes the frame. Call `due` with its time first, or it may join a period that is over.
  void receive(Frame& frame);
  // Counts a handshake that this host sends, as all the others will.
  void count_own(const Frame& frame) { detector_.add(digest_of(frame), frame.time); }
  // The winners, if a period has ended.
  std::vector<Bytes> due(uint64_t now);
  std::optional<uint64_t> next_event() const { return period_end_; }

  bool attacked(uint64_t now) const { return detector_.attacked(now); }
  uint64_t last_heard() const { return last_heard_; }
  // Whether a handshake has had to wait at or after that time.
  bool attacked_since(uint64_t time) const { return last_queued_ && *last_queued_ >= time; }

  const Counts& counts() const { return counts_; }
  size_t digests() const { return selection_->digests(); }

 private:
  uint64_t digest_of(const Frame& frame);

  Settings settings_;
  Block secret_;
  std::unique_ptr<Cmac> cmac_;
  Detector detector_;
  std::unique_ptr<Selection> selection_;
  std::optional<uint64_t> period_end_;
  std::optional<uint64_t> last_queued_;
  uint64_t last_heard_ = 0;
  uint64_t offered_ = 0;  // in this period
  Counts counts_;
};

}  // namespace passgate::flood
