#include "core/passport/key_table.hh"

#include <utility>

namespace passgate::passport {

void KeyTable::set(const Peer& peer) {
  if (Peer* held = find(peer.as)) {
    *held = peer;
    return;
  }
  if (2 * (peers_.size() + 1) > index_.size()) grow_index();
  index_[locate(peer.as)] = {peer.as, static_cast<uint32_t>(peers_.size())};
  peers_.push_back(peer);
}

void KeyTable::forget(Asn as) {
  size_t slot = locate(as);
  if (index_[slot].as == kNoAs) return;

  uint32_t gap = index_[slot].peer;
  peers_[gap] = peers_.back();
  index_[locate(peers_[gap].as)].peer = gap;
  peers_.pop_back();

  // An empty slot ends a search, so the entries behind it have to find their places again.
  index_[slot] = {};
  for (slot = after(slot); index_[slot].as != kNoAs; slot = after(slot)) {
    Slot moved = std::exchange(index_[slot], {});
    index_[locate(moved.as)] = moved;
  }
}

void KeyTable::grow_index() {
  index_bits_++;
  for (const Slot& slot : std::exchange(index_, std::vector<Slot>(size_t{1} << index_bits_))) {
    if (slot.as != kNoAs) index_[locate(slot.as)] = slot;
  }
}

}  // namespace passgate::passport
