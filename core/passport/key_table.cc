#include "core/passport/key_table.hh"

#include "core/room.hh"

namespace passgate::passport {

size_t KeyTable::make_room(const std::vector<Asn>& newcomers, size_t returning) {
  index_.make_room(newcomers);
  size_t wanted = newcomers.size() + returning;
  size_t ids = ases_.size() + wanted - std::min(wanted, free_ids_.size());
  make_room_for(ids, free_ids_);
  make_room_for(ids, ases_);
  make_room_for(ids, flags_);
  for (auto& keys : verify_keys_) make_room_for(ids, keys);
  for (auto& keys : stamp_keys_) make_room_for(ids, keys);
  for (auto& endpoints : endpoints_) make_room_for(ids, endpoints);
  return ids;
}

PeerId KeyTable::set(const Peer& peer) {
  PeerId id = find(peer.as);
  if (id == kNoPeer) {
    size_++;
    if (free_ids_.empty()) free_ids_.push_back(add_id());
    id = free_ids_.back();
    free_ids_.pop_back();
    index_.set(peer.as, id);
  }
  uint8_t was_confirmed = flags_[id] & kConfirmed;
  write(id, peer);
  flags_[id] |= was_confirmed;
  return id;
}

PeerId KeyTable::forget(Asn as) {
  PeerId id = find(as);
  if (id == kNoPeer) return id;
  index_.set(as, kNoPeer);
  size_--;
  write(id, Peer(kNoAs));
  return id;
}

PeerId KeyTable::add_id() {
  flags_.emplace_back();
  for (auto& keys : verify_keys_) keys.emplace_back();
  for (auto& keys : stamp_keys_) keys.emplace_back();
  for (auto& endpoints : endpoints_) endpoints.emplace_back();
  ases_.emplace_back();
  return ases_.size() - 1;
}

void KeyTable::write(PeerId id, const Peer& peer) {
  ases_[id] = peer.as;
  flags_[id] = (peer.confirmed ? kConfirmed : 0) | (peer.parity ? kParity : 0);
  auto take = [&](unsigned place) {
    flags_[id] |= peer.keys[place].has_value() << place;
    return peer.keys[place].value_or(Block{});
  };
  for (unsigned ours : {0, 1}) {
    verify_keys_[ours][id] = {take(verify_place(0, ours)), take(verify_place(1, ours))};
    stamp_keys_[ours][id] = take(stamp_place(ours));
  }
  for (bool v6 : {false, true}) endpoints_[v6][id] = peer.endpoints[v6];
}

}  // namespace passgate::passport
