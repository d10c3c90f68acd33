// What the PISKES elements of an engine share: our secret values, other ASes' keys for us, and who owns which
// addresses.
#pragma once

#include <mutex>
#include <set>

#include "core/passport/state.hh"
#include "core/piskes/key_store.hh"

namespace passgate::piskes {

using passport::Asn;

// The first-level keys that packets have needed in vain, for whoever supplies the keys. Any thread may use
// it.
class Wanted {
 public:
  static constexpr size_t kMax = 1024;  // further ones wait for their next packet
  using Names = std::set<std::pair<Protocol, Asn>>;

  void add(Protocol protocol, Asn issuer) {
    std::lock_guard lock(lock_);
    if (names_.size() < kMax) names_.emplace(protocol, issuer);
  }
  Names take() {
    std::lock_guard lock(lock_);
    return std::exchange(names_, {});
  }

 private:
  std::mutex lock_;
  Names names_;
};

class State {
 public:
  // The routes are those of `routing`, which may be the router's own. Our AS is its AS.
  explicit State(passport::State& routing_state, AesKernel wanted = AesKernel::fastest)
      : routing(routing_state),
        as(routing.settings.as),
        threads(routing.settings.threads),
        kernel(available(wanted)),
        keys(threads, as) {}

  passport::State& routing;
  const Asn as;
  const size_t threads;
  const AesKernel kernel;
  LeftRight<KeyStore> keys;
  Wanted wanted;
};

// One thread's view for one batch: the tables do not change under it.
class View {
  Readers::Visit routes_visit_, keys_visit_;  // first, because they must begin before the tables are chosen

 public:
  explicit View(State& state, size_t thread = 0)
      : routes_visit_(state.routing.tables.readers(), thread),
        keys_visit_(state.keys.readers(), thread),
        as(state.as),
        routes(state.routing.tables.live().routes),
        keys(state.keys.live()) {}

  // The AS whose keys count for an address, or passport::kNoAs. A shared prefix has its best route's.
  Asn origin(const Address& address) const { return routes.lookup(address).origin; }

  const Asn as;
  const passport::RouteTable& routes;
  const KeyStore& keys;
};

}  // namespace passgate::piskes
