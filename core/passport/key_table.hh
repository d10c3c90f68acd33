// The keys shared with every upgraded AS.
#pragma once

#include <optional>
#include <vector>

#include "core/crypto/block.hh"
#include "core/huge_pages.hh"
#include "core/net/address.hh"
#include "core/passport/as_index.hh"

namespace passgate::passport {

// An AS's keys have fixed places: four to verify with, by its parity and ours, and two to stamp with, by
// ours.
inline constexpr unsigned kKeyPlaces = 6;
constexpr unsigned verify_place(unsigned its, unsigned ours) { return 2 * its + ours; }
constexpr unsigned stamp_place(unsigned ours) { return 4 + ours; }

// An upgraded AS, as a table update gives it.
struct Peer {
  explicit Peer(Asn number) : as(number) {}

  Asn as;
  bool confirmed = false;
  uint8_t parity = 0;  // of its value in our stamping keys
  std::optional<Block> keys[kKeyPlaces];
  Address endpoints[2] = {};  // by family; unroutable where it has none
};

// Stays with an AS until it is forgotten.
using PeerId = uint32_t;
inline constexpr PeerId kNoPeer = 0;

// Each property has an array of its own, so the cache holds only what packets use: 16 bytes a key.
class KeyTable {
 public:
  static constexpr size_t kMaxPeers = 1'000'000;
  // One commit may forget every peer and add as many.
  static constexpr size_t kIdLimit = 2 * kMaxPeers + 1;

  KeyTable() { add_id(); }

  // After this, it takes no memory to set these new ASes, to set `returning` others again after forgetting
  // them, or to forget and recycle any. Returns a bound on the ids until then.
  size_t make_room(const std::vector<Asn>& newcomers, size_t returning);

  // A peer that is there already stays confirmed.
  PeerId set(const Peer& peer);
  // Returns the id that it had. No other peer gets that id before `recycle`.
  PeerId forget(Asn as);
  void recycle(PeerId id) { free_ids_.push_back(id); }

  // kNoPeer for a legacy AS and for kNoAs.
  PeerId find(Asn as) const { return index_.find(as); }
  void prefetch(Asn as) const { index_.prefetch(as); }

  // These take kNoPeer too, which has nothing.
  const Asn& as(PeerId id) const { return ases_[id]; }
  bool confirmed(PeerId id) const { return flags_[id] & kConfirmed; }
  unsigned parity(PeerId id) const { return (flags_[id] & kParity) != 0; }
  bool has_key(PeerId id, unsigned place) const { return flags_[id] >> place & 1; }
  const Block& stamp_key(PeerId id, unsigned ours) const { return stamp_keys_[ours][id]; }
  // By the peer's parity. They lie side by side, since either may come.
  const std::array<Block, 2>& verify_keys(PeerId id, unsigned ours) const { return verify_keys_[ours][id]; }
  const Address* endpoint(PeerId id, bool v6) const {
    return endpoints_[v6][id].routable() ? &endpoints_[v6][id] : nullptr;
  }

  size_t size() const { return size_; }
  template <typename Visit>
  void for_each(Visit visit) const {
    for (PeerId id = 0; id < ases_.size(); id++) {
      if (ases_[id] != kNoAs) visit(id);
    }
  }

 private:
  // Above a bit for each key's place.
  static constexpr uint8_t kParity = 1 << kKeyPlaces, kConfirmed = kParity << 1;

  PeerId add_id();
  void write(PeerId id, const Peer& peer);

  AsIndex index_;
  size_t size_ = 0;
  std::vector<PeerId> free_ids_;

  // By id.
  std::vector<Asn> ases_;
  std::vector<uint8_t> flags_;
  HugeVector<std::array<Block, 2>> verify_keys_[2];  // these two by our parity first
  HugeVector<Block> stamp_keys_[2];
  std::vector<Address> endpoints_[2];
};

}  // namespace passgate::passport
