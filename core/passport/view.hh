// One thread's view of a router, for one batch: the tables and the mode do not change under it.
#pragma once

#include <algorithm>

#include "core/passport/state.hh"

namespace passgate::passport {

// Whether a leaving packet is from us. It is certain if only our own hosts and customers can have sent it: no
// other port lets its source in, or has spared it.
enum class Claim : uint8_t { none, doubtful, certain };

class View {
  Readers::Visit visit_;  // first, because it must begin before the tables are chosen

 public:
  explicit View(State& state, size_t thread = 0)
      : visit_(state.tables.readers(), thread),
        settings(state.settings),
        tables(state.tables.live()),
        routes(tables.routes),
        keys(tables.keys),
        mode(state.enforcement.mode()) {}

  const Settings& settings;
  const Tables& tables;
  const RouteTable& routes;
  const KeyTable& keys;
  const Mode mode;

  // For captures, one AS stands in for the origin of every source.
  bool assumes_source() const { return settings.source_as != kNoAs; }
  Origin assumed_source() const { return {direct_route(settings.source_as), keys, settings.as}; }

  bool from_us(const IpPacket& ip) const {
    return assumes_source() ? settings.source_as == settings.as : routes.ours(ip.source());
  }
  Claim claim_on_source(const IpPacket& ip) const {
    const Route* route = assumes_source() ? nullptr : routes.find_ours(ip.source());
    if (!route && settings.source_as != settings.as) return Claim::none;
    bool certain = !(route && route->shared) && !settings.links.contains(ip.source()) &&
                   (guards_our_space(mode) || ip.dscp() != settings.demoted_dscp);
    return certain ? Claim::certain : Claim::doubtful;
  }

  bool ours(const Route& route) const { return route.origin == settings.as; }
  bool is_local(const Address& address) const {
    return std::count(settings.local.begin(), settings.local.end(), address) > 0;
  }
  bool is_customer(Asn as) const {
    return std::binary_search(settings.customers.begin(), settings.customers.end(), as);
  }
  bool claims_shim(const IpPacket& ip) const { return ip.protocol() == settings.protocol; }
};

}  // namespace passgate::passport
