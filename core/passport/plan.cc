#include "core/passport/plan.hh"

namespace passgate::passport {
namespace {

// The AS from which a packet reaches this place on the route.
Asn before(const View& view, const Route& route, const Asn* place) {
  return place == route.transit.begin() ? view.settings.as : place[-1];
}

}  // namespace

const Route* Plan::end_at_tunnel(const View& view, const Route& route, bool v6) {
  for (const Asn* as = route.transit.end(); as != route.transit.begin();) {
    PeerId peer = view.keys.find(*--as);
    endpoint = view.keys.endpoint(peer, v6);
    if (!endpoint || !reach(view.tables, peer, kNoAs, destination)) continue;
    // An AS could name any address, and so steer traffic to a third party.
    const Route& to_endpoint = view.routes.lookup(*endpoint);
    if (to_endpoint.origin != *as || to_endpoint.has_set) continue;
    // It offers transit to the neighbour that it gave the route, and may refuse a tunnel from any other.
    if (before(view, route, as) != before(view, to_endpoint, to_endpoint.transit.end())) continue;
    hand_back = to_endpoint.first_hop() != route.first_hop();
    use_tunnel();
    return &to_endpoint;
  }
  return nullptr;
}

}  // namespace passgate::passport
