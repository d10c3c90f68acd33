#include "core/passport/route_table.hh"

#include <algorithm>

#include "core/frame.hh"

namespace passgate::passport {
namespace {

size_t hash_of(const Route& route) {
  size_t hash = route.origin;
  for (Asn as : route.transit) hash = hash * 0x9E3779B97F4A7C15 + as;
  return hash;
}

}  // namespace

void RouteTable::set(const Prefix& prefix, Route route) {
  if (prefix.length > 0) release(trie_.insert(prefix, acquire(std::move(route))));
}

void RouteTable::lookup(const Address* addresses, size_t count, const Route** routes) const {
  Id ids[kMaxBatch];
  trie_.lookup(addresses, count, ids);
  for (size_t i = 0; i < count; i++) {
    routes[i] = &routes_[ids[i]];
    __builtin_prefetch(routes[i]);
  }
}

RouteTable::Id RouteTable::acquire(Route route) {
  size_t hash = hash_of(route);
  auto [first, last] = by_hash_.equal_range(hash);
  auto found = std::find_if(first, last, [&](auto& entry) { return routes_[entry.second] == route; });
  if (found == last) {
    if (free_ids_.empty()) {
      free_ids_.push_back(routes_.size());
      routes_.emplace_back();
      users_.push_back(0);
    }
    found = by_hash_.emplace(hash, free_ids_.back());
    free_ids_.pop_back();
    routes_[found->second] = std::move(route);
  }
  users_[found->second]++;
  return found->second;
}

void RouteTable::release(Id id) {
  if (id == PrefixTrie::kNone || --users_[id] > 0) return;
  auto [first, last] = by_hash_.equal_range(hash_of(routes_[id]));
  by_hash_.erase(std::find_if(first, last, [&](auto& entry) { return entry.second == id; }));
  routes_[id] = Route{};
  free_ids_.push_back(id);
}

}  // namespace passgate::passport
