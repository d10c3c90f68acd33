#include "core/lan/puzzles/auction.hh"

namespace passgate::puzzles {

std::optional<uint16_t> Auction::to_beat() const {
  if (size() < capacity_) return std::nullopt;
  return -by_rank_.rbegin()->first;
}

bool Auction::holds(const Digest& id, uint16_t difficulty) const {
  auto found = by_id_.find(id);
  return found != by_id_.end() && by_age_.at(found->second).difficulty >= difficulty;
}

void Auction::add(Bid bid) {
  if (auto same = by_id_.find(bid.id); same != by_id_.end()) {
    remove(same->second);
    evicted_++;
  } else if (size() == capacity_) {
    remove(by_rank_.rbegin()->second);
    evicted_++;
  }
  uint64_t number = numbered_++;
  by_id_.emplace(bid.id, number);
  by_rank_.emplace(-bid.difficulty, number);
  by_age_.emplace(number, std::move(bid));
}

void Auction::expire_before(uint64_t time) {
  for (; size() && by_age_.begin()->second.arrival < time; expired_++) remove(by_age_.begin()->first);
}

Bid Auction::remove(uint64_t number) {
  Bid bid = std::move(by_age_.extract(number).mapped());
  by_id_.erase(bid.id);
  by_rank_.erase({-bid.difficulty, number});
  return bid;
}

}  // namespace passgate::puzzles
