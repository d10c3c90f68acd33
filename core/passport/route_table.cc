#include "core/passport/route_table.hh"

namespace passgate::passport {
namespace {

uint64_t hash_of(const Route& route) {
  uint64_t hash = route.origin;
  for (Asn as : route.transit) hash = mix_secretly(hash) + as;
  return hash;
}

}  // namespace

RouteTable::Id RouteTable::set(const Prefix& prefix, const Route& route) {
  if (prefix.length == 0) return kNoRoute;
  if (route.origin == own_) {
    int open_bits = std::clamp(static_cast<int>(kRegionEnd[prefix.base.v6]) - prefix.length, 0, 16);
    for (size_t i = 0; i < size_t{1} << open_bits; i++) near_ours_.set(region(prefix.base) | i);
  }
  Id id = acquire(route);
  release(ids_.insert(prefix, id));
  return id;
}

RouteTable::Id RouteTable::acquire(const Route& route) {
  uint64_t hash = hash_of(route);
  Id id = by_hash_.find(hash, [&](Id held) { return routes_[held] == route; });
  if (id == HashIndex::kNone) {
    if (free_ids_.empty()) {
      free_ids_.push_back(routes_.size());
      routes_.emplace_back();
      users_.push_back(0);
    }
    id = free_ids_.back();
    free_ids_.pop_back();
    routes_[id] = route;
    by_hash_.add(hash, id);
  }
  users_[id]++;
  return id;
}

void RouteTable::release(Id id) {
  if (id == kNoRoute || --users_[id] > 0) return;
  by_hash_.remove(hash_of(routes_[id]), id);
  routes_[id] = Route{};
  free_ids_.push_back(id);
}

}  // namespace passgate::passport
