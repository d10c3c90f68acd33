#include "core/passport/route_table.hh"

#include "core/script.hh"

namespace passgate::passport {
namespace {

uint64_t hash_of(const Route& route) {
  uint64_t hash = route.origin;
  for (Asn as : route.transit) hash = mix_secretly(hash) + as;
  return hash;
}

}  // namespace

// All that can fail comes first, and the former routes are kept meanwhile, so going back takes no memory.
void RouteTable::apply(Changes& changes) {
  auto prefix_of = [](const auto& entry) { return Prefix{entry.first.first, entry.first.second}; };
  auto next = changes.begin();
  try {
    for (; next != changes.end(); ++next) {
      Change& change = next->second;
      if (change.route) std::tie(change.id, change.former) = replace(prefix_of(*next), *change.route);
    }
  } catch (...) {
    for (auto made = changes.begin(); made != next; ++made) {
      const Change& change = made->second;
      if (!change.route) continue;
      Prefix prefix = prefix_of(*made);
      release(change.former == kNoRoute ? ids_.erase(prefix) : ids_.insert(prefix, change.former));
    }
    throw;
  }
  for (const auto& entry : changes)
    entry.second.route ? release(entry.second.former) : withdraw(prefix_of(entry));
}

std::pair<RouteTable::Id, RouteTable::Id> RouteTable::replace(const Prefix& prefix, const Route& route) {
  if (prefix.length == 0) return {kNoRoute, kNoRoute};
  if (route.origin == own_) {
    int open_bits = std::clamp(static_cast<int>(kRegionEnd[prefix.base.v6]) - prefix.length, 0, 16);
    for (size_t i = 0; i < size_t{1} << open_bits; i++) near_ours_.set(region(prefix.base) | i);
  }
  Id id = acquire(route);
  try {
    return {id, ids_.insert(prefix, id)};
  } catch (...) {
    release(id);
    throw;
  }
}

RouteTable::Id RouteTable::acquire(const Route& route) {
  uint64_t hash = hash_of(route);
  Id id = by_hash_.find(hash, [&](Id held) { return routes_[held] == route; });
  if (id == HashIndex::kNone) {
    check_room(hops_ + route.transit.size(), kMaxHops, "ASes in all paths");
    if (first_free_ == kNoRoute) {
      check_room(routes_.size(), PrefixTrie::kMaxValue, "different paths");
      users_.resize(routes_.size() + 1);
      routes_.emplace_back();
      first_free_ = routes_.size() - 1;
    }
    Route copy = route;
    id = first_free_;
    by_hash_.add(hash, id);
    first_free_ = std::exchange(users_[id], 0);
    routes_[id] = std::move(copy);
    hops_ += route.transit.size();
  }
  users_[id]++;
  return id;
}

void RouteTable::release(Id id) {
  if (id == kNoRoute || --users_[id] > 0) return;
  by_hash_.remove(hash_of(routes_[id]), id);
  hops_ -= routes_[id].transit.size();
  routes_[id] = Route{};
  users_[id] = std::exchange(first_free_, id);
}

}  // namespace passgate::passport
