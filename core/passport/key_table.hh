// The keys shared with every upgraded AS.
#pragma once

#include <vector>

#include "core/crypto/cmac.hh"
#include "core/passport/route_table.hh"

namespace passgate::passport {

// One cache line says which keys there are, and a second holds the one that a packet needs.
class alignas(64) Peer {
 public:
  explicit Peer(Asn number) : as(number) {}

  Asn as;
  bool confirmed = false;
  std::array<uint64_t, 4> counts{};
  uint8_t parity = 0;  // of its value in our stamping keys

  // The keys are null where we hold none.
  const CmacKey* verify_key(unsigned its, unsigned ours) const { return key(2 * its + ours); }
  const CmacKey* stamp_key(unsigned ours) const { return key(kVerifyKeys + ours); }
  void set_verify_key(unsigned its, unsigned ours, const Block& key) { set_key(2 * its + ours, key); }
  void set_stamp_key(unsigned ours, const Block& key) { set_key(kVerifyKeys + ours, key); }

  const Address* endpoint(bool v6) const { return endpoints_[v6].routable() ? &endpoints_[v6] : nullptr; }
  void set_endpoint(const Address& address) { endpoints_[address.v6] = address; }

 private:
  static constexpr unsigned kVerifyKeys = 4;

  const CmacKey* key(unsigned number) const { return held_ >> number & 1 ? &keys_[number] : nullptr; }
  void set_key(unsigned number, const Block& key) {
    keys_[number] = CmacKey::from(key);
    held_ |= 1U << number;
  }

  uint8_t held_ = 0;
  Address endpoints_[2] = {};
  CmacKey keys_[kVerifyKeys + 2] = {};
};

// Peers lie densely in one array, behind an open-addressed index that is small enough to stay cached.
class KeyTable {
 public:
  static constexpr size_t kMaxPeers = 1'000'000;

  KeyTable() : index_(size_t{1} << index_bits_) {}

  void set(const Peer& peer);
  void forget(Asn as);

  // Null for a legacy AS and for kNoAs. The pointer lasts until the next change.
  const Peer* find(Asn as) const {
    const Slot& slot = index_[locate(as)];
    return slot.as == kNoAs ? nullptr : &peers_[slot.peer];
  }
  Peer* find(Asn as) { return const_cast<Peer*>(static_cast<const KeyTable*>(this)->find(as)); }
  void prefetch(Asn as) const { __builtin_prefetch(&index_[home(as)]); }

  const std::vector<Peer>& peers() const { return peers_; }

 private:
  struct Slot {
    Asn as = kNoAs;
    uint32_t peer = 0;
  };

  size_t home(Asn as) const { return as * uint64_t{0x9E3779B97F4A7C15} >> (64 - index_bits_); }
  size_t after(size_t slot) const { return (slot + 1) & (index_.size() - 1); }
  // The AS's slot, or the empty one where it would go.
  size_t locate(Asn as) const {
    size_t slot = home(as);
    while (index_[slot].as != as && index_[slot].as != kNoAs) slot = after(slot);
    return slot;
  }
  void grow_index();

  unsigned index_bits_ = 4;
  std::vector<Slot> index_;  // at most half full
  std::vector<Peer> peers_;
};

}  // namespace passgate::passport
