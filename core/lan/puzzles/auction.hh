// The bounded queue of requests: the hardest puzzle first, and among equals the oldest.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "core/lan/puzzles/digest.hh"

namespace passgate::puzzles {

struct Bid {
  Digest id;            // of the request
  Digest seed;          // of its puzzle
  uint16_t difficulty;  // 0 if unpaid
  uint64_t arrival;
  Buffer frame;
};

class Auction {
 public:
  Auction(size_t capacity, DigestHash hash) : capacity_(capacity), by_id_(0, hash) {}

  size_t size() const { return by_age_.size(); }
  uint64_t evicted() const { return evicted_; }
  uint64_t expired() const { return expired_; }

  // The difficulty that a bid must exceed to get a place. Nothing while there is room.
  std::optional<uint16_t> to_beat() const;
  // Whether this request waits already, with at least that difficulty.
  bool holds(const Digest& id, uint16_t difficulty) const;

  // Takes the place of the same request's lower bid, or of the lowest. It must exceed `to_beat`.
  void add(Bid bid);
  Bid take_highest() { return remove(by_rank_.begin()->second); }
  void expire_before(uint64_t time);

 private:
  Bid remove(uint64_t number);

  size_t capacity_;
  uint64_t numbered_ = 0, evicted_ = 0, expired_ = 0;
  std::map<uint64_t, Bid> by_age_;
  std::set<std::pair<int, uint64_t>> by_rank_;  // minus the difficulty, and the number
  std::unordered_map<Digest, uint64_t, DigestHash> by_id_;
};

}  // namespace passgate::puzzles
