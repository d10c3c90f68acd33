// What all the ports of one router share: its settings, routes and keys.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "core/passport/key_table.hh"
#include "core/passport/mode.hh"
#include "core/passport/shim.hh"
#include "core/replay/suppressor.hh"

namespace passgate::passport {

struct Settings {
  Asn as = kNoAs;
  std::vector<Prefix> prefixes;  // our space
  PrefixSet links;               // subnets where neighbours use addresses of ours
  std::vector<Address> local;    // this router's addresses
  std::vector<Asn> customers;
  uint8_t stamper = 0;
  uint32_t first_nonce = 0;
  uint8_t protocol = kDefaultProtocol;
  uint8_t demoted_dscp = 1;  // Lower Effort, RFC 8622
  bool demote_fragments = false;
  bool full_payload = false;
  bool sequence = false;
  uint64_t interval = replay::kDefaultInterval;
  Asn source_as = kNoAs;  // for captures: the origin of every source
  CmacKernel kernel = CmacKernel::fastest;
};

class State {
 public:
  explicit State(Settings from);

  Settings settings;
  RouteTable routes;
  KeyTable keys;
  unsigned parity = 0;  // of the value that we stamp with

  Enforcement enforcement;
  replay::Suppressor* replay = nullptr;

  // A table that holds our own prefixes alone.
  RouteTable own_routes() const;

  const Route& source_route(const Address& source) const {
    return assumed_source_ ? *assumed_source_ : routes.lookup(source);
  }
  void source_routes(const Address* sources, size_t count, const Route** found) const;

  bool ours(const Route& route) const { return route.origin == settings.as; }
  // Whether only our own hosts and customers can have sent this: no other port lets it in, or spares it.
  bool vouches_for(const Route& source, const IpPacket& ip) const {
    return source.sole_origin() == settings.as && !settings.links.contains(ip.source()) &&
           (ip.dscp() != settings.demoted_dscp || enforcement.mode() == Mode::enforce);
  }
  bool is_local(const Address& address) const;
  bool is_customer(Asn as) const;
  bool claims_shim(const IpPacket& ip) const { return ip.protocol() == settings.protocol; }

  uint32_t next_nonce() {
    uint32_t count = counter_.fetch_add(1, std::memory_order_relaxed);
    return uint32_t{settings.stamper} << Shim::kCounterBits | count % (1U << Shim::kCounterBits);
  }

  // The sequence number for a Unix time. It never decreases.
  uint32_t sequence_at(uint64_t time) {
    latest_stamp_ = std::max(latest_stamp_, time);
    return latest_stamp_ / settings.interval;
  }

 private:
  uint64_t latest_stamp_ = 0;
  std::optional<Route> assumed_source_;
  std::atomic<uint32_t> counter_;
};

// The route of an address that belongs to `as`, and lies in no other AS on the way.
inline Route direct_route(Asn as) { return {as, false, false, {}}; }

}  // namespace passgate::passport
