// From an address to its origin AS and AS path.
#pragma once

#include <bitset>
#include <map>
#include <optional>
#include <vector>

#include "core/net/prefix_trie.hh"
#include "core/passport/route.hh"

namespace passgate::passport {

// Prefixes with the same path share one Route, as most do, and with it one id.
class RouteTable {
 public:
  using Id = PrefixTrie::Value;
  // The id of an address without a route. `exists()` is false for it.
  static constexpr Id kNoRoute = PrefixTrie::kNone;
  static constexpr size_t kMaxPrefixes = 8'000'000;

  static constexpr size_t kMaxHops = 32'000'000;  // transit ASes, over all different paths

  struct Change {
    std::optional<Route> route;  // none to withdraw
    Id id = kNoRoute;            // `apply` fills in these two
    Id former = kNoRoute;
  };
  using Changes = std::map<std::pair<Address, uint8_t>, Change>;  // by prefix

  explicit RouteTable(Asn own) : own_(own), routes_(1), users_(1) {}

  // A default route says nothing about who owns an address, so it is ignored.
  void set(const Prefix& prefix, const Route& route) { release(replace(prefix, route).second); }
  void withdraw(const Prefix& prefix) { release(ids_.erase(prefix)); }

  // Makes all of the changes, or throws and makes none.
  void apply(Changes& changes);

  // Makes room for a table like that one. Growing would copy megabytes in one go, while packets wait.
  void reserve_as(const RouteTable& other) {
    routes_.reserve(other.routes_.capacity());
    ids_.reserve_as(other.ids_);
  }

  const PrefixTrie& ids() const { return ids_; }
  const Route& operator[](Id id) const { return routes_[id]; }
  const Route& lookup(const Address& address) const { return routes_[ids_.lookup(address)]; }

  // The route, if its origin is our own AS. For most other addresses this does not read the table.
  const Route* find_ours(const Address& address) const {
    const Route* route = near_ours_[region(address)] ? &lookup(address) : nullptr;
    return route && route->origin == own_ ? route : nullptr;
  }
  bool ours(const Address& address) const { return find_ours(address); }

  size_t size() const { return ids_.size(); }
  size_t distinct_routes() const { return by_hash_.size(); }
  // Above every id.
  size_t id_limit() const { return routes_.size(); }

 private:
  static_assert(kMaxPrefixes < PrefixTrie::kMaxValue);

  // A region is the 16 bits that end here, in each family.
  static constexpr unsigned kRegionEnd[2] = {16, 28};
  static uint16_t region(const Address& address) { return address.high >> (64 - kRegionEnd[address.v6]); }

  // Returns the new id, and the former one, which is still to be released.
  std::pair<Id, Id> replace(const Prefix& prefix, const Route& route);
  // Only the first of these can throw, and then it has changed no route.
  Id acquire(const Route& route);
  void release(Id id);

  Asn own_;
  std::bitset<1 << 16> near_ours_;  // the regions that a route of ours has touched
  PrefixTrie ids_;
  HugeVector<Route> routes_;     // by id
  std::vector<uint32_t> users_;  // by id: how many prefixes have that route; for a free id, the next one
  Id first_free_ = kNoRoute;
  size_t hops_ = 0;
  HashIndex by_hash_;
};

}  // namespace passgate::passport
