#include "core/passport/plan.hh"

namespace passgate::passport {
namespace {

const Peer* stampable(const State& state, Asn as) {
  const Peer* peer = state.keys.find(as);
  return peer && peer->stamp_key(state.parity) ? peer : nullptr;
}

// Ends the plan at the last AS that can take the tunnel. Returns the route to its endpoint, or null.
const Route* end_at_tunnel(const State& state, const Route& route, bool v6, Plan& plan) {
  for (auto as = route.transit.rbegin(); as != route.transit.rend(); ++as) {
    const Peer* peer = stampable(state, *as);
    const Address* endpoint = peer ? peer->endpoint(v6) : nullptr;
    if (!endpoint) continue;
    // An AS could name any address, and so steer traffic to a third party.
    const Route& to_endpoint = state.routes.lookup(*endpoint);
    if (to_endpoint.origin != *as) continue;
    plan.destination = peer;
    plan.endpoint = endpoint;
    plan.hand_back = to_endpoint.first_hop() != route.first_hop();
    plan.use_tunnel();
    return &to_endpoint;
  }
  return nullptr;
}

}  // namespace

bool Plan::make(const State& state, const Route& route, bool v6) {
  if (state.ours(route)) return false;
  flags = Shim::kVersion | (state.parity ? Shim::kParity : 0) |
          (state.settings.sequence ? Shim::kSequence : 0) |
          (state.settings.full_payload ? Shim::kFullPayload : 0);
  destination = stampable(state, route.origin);
  endpoint = nullptr;
  hand_back = false;
  const Route* travelled = destination ? &route : end_at_tunnel(state, route, v6, *this);
  if (!travelled) return false;

  slot_count = 0;
  Asn previous = state.settings.as;
  for (Asn as : travelled->transit) {
    if (slot_count == Shim::kMaxSlots) break;
    if (const Peer* peer = stampable(state, as)) slots[slot_count++] = {peer, previous};
    previous = as;
  }
  return true;
}

}  // namespace passgate::passport
