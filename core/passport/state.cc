#include "core/passport/state.hh"

#include <algorithm>

namespace passgate::passport {

State::State(Settings from)
    : settings(std::move(from)), routes(own_routes()), counter_(settings.first_nonce) {
  std::sort(settings.customers.begin(), settings.customers.end());
  if (settings.source_as != kNoAs) assumed_source_ = direct_route(settings.source_as);
}

RouteTable State::own_routes() const {
  RouteTable table;
  for (const Prefix& prefix : settings.prefixes) table.set(prefix, direct_route(settings.as));
  return table;
}

void State::source_routes(const Address* sources, size_t count, const Route** found) const {
  if (assumed_source_) {
    std::fill_n(found, count, &*assumed_source_);
  } else {
    routes.lookup(sources, count, found);
  }
}

bool State::is_local(const Address& address) const {
  return std::find(settings.local.begin(), settings.local.end(), address) != settings.local.end();
}

bool State::is_customer(Asn as) const {
  return std::binary_search(settings.customers.begin(), settings.customers.end(), as);
}

}  // namespace passgate::passport
