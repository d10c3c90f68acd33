#include "core/passport/plan.hh"

namespace passgate::passport {
namespace {

PeerId stampable(const View& view, Asn as) {
  PeerId peer = view.keys.find(as);
  return view.keys.has_key(peer, stamp_place(view.tables.parity)) ? peer : kNoPeer;
}

// The AS from which a packet reaches this place on the route.
Asn before(const View& view, const Route& route, const Asn* place) {
  return place == route.transit.begin() ? view.settings.as : place[-1];
}

// Ends the plan at the last AS that can take the tunnel. Returns the route to its endpoint, or null.
const Route* end_at_tunnel(const View& view, const Route& route, bool v6, Plan& plan) {
  for (const Asn* as = route.transit.end(); as != route.transit.begin();) {
    PeerId peer = stampable(view, *--as);
    const Address* endpoint = view.keys.endpoint(peer, v6);
    if (!endpoint) continue;
    // An AS could name any address, and so steer traffic to a third party.
    const Route& to_endpoint = view.routes.lookup(*endpoint);
    if (to_endpoint.origin != *as || to_endpoint.has_set) continue;
    // It offers transit to the neighbour that it gave the route, and may refuse a tunnel from any other.
    if (before(view, route, as) != before(view, to_endpoint, to_endpoint.transit.end())) continue;
    plan.destination = peer;
    plan.endpoint = endpoint;
    plan.hand_back = to_endpoint.first_hop() != route.first_hop();
    plan.use_tunnel();
    return &to_endpoint;
  }
  return nullptr;
}

}  // namespace

bool Plan::make(const View& view, const Route& route, bool v6) {
  if (view.ours(route)) return false;
  flags = Shim::kVersion | (view.tables.parity ? Shim::kParity : 0) |
          (view.settings.sequence ? Shim::kSequence : 0) |
          (view.settings.full_payload ? Shim::kFullPayload : 0);
  destination = stampable(view, route.origin);
  endpoint = nullptr;
  hand_back = false;
  const Route* travelled = destination ? &route : end_at_tunnel(view, route, v6, *this);
  if (!travelled) return false;

  slot_count = 0;
  Asn previous = view.settings.as;
  for (Asn as : travelled->transit) {
    if (slot_count == Shim::kMaxSlots) break;
    if (PeerId peer = stampable(view, as)) slots[slot_count++] = {peer, previous};
    previous = as;
  }
  return true;
}

}  // namespace passgate::passport
