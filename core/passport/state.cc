#include "core/passport/state.hh"

#include <algorithm>

namespace passgate::passport {

void Numbering::start(const Settings& settings, size_t thread) {
  stamper_ = uint32_t{settings.stamper} << Shim::kCounterBits;
  counter_ = settings.first_nonce + thread;
  // A power of two, so that the turns still hold when the counter wraps.
  while (step_ < settings.threads) step_ *= 2;
}

State::State(Settings from)
    : settings(std::move(from)),
      tables(settings.threads, settings.as),
      peer_counts(settings.threads),
      numbering(settings.threads) {
  std::sort(settings.customers.begin(), settings.customers.end());
  for (size_t thread = 0; thread < settings.threads; thread++) numbering[thread].start(settings, thread);
  tables.write([&](Tables& copy, const Tables*) {
    add_own_routes(copy.routes);
    copy.link_all();
  });
}

void State::add_own_routes(RouteTable& table) const {
  for (const Prefix& prefix : settings.prefixes) table.set(prefix, direct_route(settings.as));
}

uint64_t State::count(PeerCounts::Kind kind, PeerId peer) const {
  uint64_t sum = 0;
  for (const PeerCounts& counts : peer_counts) sum += counts.get(kind, peer);
  return sum;
}

}  // namespace passgate::passport
