// From an address to its origin AS and AS path.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/net/prefix_trie.hh"

namespace passgate::passport {

using Asn = uint32_t;
inline constexpr Asn kNoAs = 0;

struct Route {
  Asn origin = kNoAs;  // none after an AS_SET
  bool shared = false;
  bool has_set = false;
  std::vector<Asn> transit;  // nearest first, without the origin, and only up to the first AS_SET

  bool exists() const { return origin != kNoAs || has_set; }
  // The AS that a verifier holds to account for this source.
  Asn sole_origin() const { return shared ? kNoAs : origin; }
  Asn first_hop() const {
    if (!transit.empty()) return transit.front();
    return has_set ? kNoAs : origin;
  }

  bool operator==(const Route& other) const {
    return origin == other.origin && shared == other.shared && has_set == other.has_set &&
           transit == other.transit;
  }
};

// Prefixes with the same path share one Route, as most do.
class RouteTable {
 public:
  static constexpr size_t kMaxPrefixes = 8'000'000;

  RouteTable() : routes_(1), users_(1) {}

  // A default route says nothing about who owns an address, so it is ignored.
  void set(const Prefix& prefix, Route route);
  void withdraw(const Prefix& prefix) { release(trie_.erase(prefix)); }

  // An address without a route gets one for which `exists()` is false.
  const Route& lookup(const Address& address) const { return routes_[trie_.lookup(address)]; }
  // For at most kMaxBatch addresses. The routes are on their way into the cache when it returns.
  void lookup(const Address* addresses, size_t count, const Route** routes) const;

  size_t size() const { return trie_.size(); }
  size_t distinct_routes() const { return by_hash_.size(); }

 private:
  using Id = PrefixTrie::Value;
  static_assert(kMaxPrefixes < PrefixTrie::kMaxValue);

  Id acquire(Route route);
  void release(Id id);

  PrefixTrie trie_;
  std::vector<Route> routes_;    // by id
  std::vector<uint32_t> users_;  // by id: how many prefixes have that route
  std::vector<Id> free_ids_;
  std::unordered_multimap<size_t, Id> by_hash_;
};

}  // namespace passgate::passport
