// The routes and keys that a packet meets, and the short cut from the one to the other.
#pragma once

#include "core/passport/key_table.hh"
#include "core/passport/route_table.hh"

namespace passgate::passport {

// All that most packets need of a route, in four bytes, so that these stay cached where the routes cannot.
class Origin {
 public:
  Origin() = default;
  Origin(const Route& route, const KeyTable& keys, Asn own)
      : bits_(keys.find(route.origin) | (route.origin == own ? kOurs : 0) |
              (route.sole_origin() == kNoAs ? kNotSole : 0)) {}

  PeerId peer() const { return bits_ & ~(kOurs | kNotSole); }
  bool ours() const { return bits_ & kOurs; }

  // For a source at a verifier, where a shared prefix has no origin.

  bool is_sole() const { return !(bits_ & kNotSole); }
  PeerId sole_peer() const { return bits_ < kOurs ? bits_ : kNoPeer; }
  bool solely_ours() const { return bits_ == kOurs; }

 private:
  static constexpr uint32_t kOurs = 1U << 30, kNotSole = 1U << 31;

  uint32_t bits_;
};

struct Tables {
  explicit Tables(Asn as) : own(as), routes(as) { link_all(); }

  // One of these must follow each change: the first for a route that was set, the second for new routes or a
  // peer that came or went.
  void link(RouteTable::Id id) {
    origins.resize(routes.id_limit());
    origins[id] = {routes[id], keys, own};
  }
  void link_all() {
    constexpr size_t kAhead = 16;
    for (RouteTable::Id id = 0; id < routes.id_limit(); id++) {
      if (id + kAhead < routes.id_limit()) keys.prefetch(routes[id + kAhead].origin);
      link(id);
    }
  }

  Asn own;
  RouteTable routes;
  KeyTable keys;
  HugeVector<Origin> origins;  // by route id
  unsigned parity = 0;         // of the value that we stamp with
};

}  // namespace passgate::passport
