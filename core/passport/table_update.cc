#include "core/passport/table_update.hh"

#include "core/passport/table_text.hh"
#include "core/script.hh"

namespace passgate::passport {
namespace {

// A list of changes that is longer than this, and than the table, goes into a copy of the table instead.
constexpr size_t kLongList = 10'000;

template <typename Change>
RouteTable::Id apply(const Change& change, RouteTable& routes) {
  if (change.route) return routes.set(change.prefix, *change.route);
  routes.withdraw(change.prefix);
  return RouteTable::kNoRoute;
}

}  // namespace

TableUpdate::TableUpdate(State& state) : state_(state) {
  for (const Prefix& prefix : state.settings.prefixes) pinned_.emplace(prefix.base, prefix.length);
}

void TableUpdate::stage(std::string_view text, StageLine stage_line) {
  try {
    run_script(text, [&](std::string_view command, const Words& arguments) {
      (this->*stage_line)(command, arguments);
    });
  } catch (const InputError&) {
    abort();
    throw;
  }
}

void TableUpdate::stage_route_line(std::string_view command, const Words& arguments) {
  if (command == "route") {
    if (arguments.empty()) throw InputError("a route needs a prefix");
    Prefix prefix = Prefix::parse(arguments[0]);
    add({prefix, parse_route({arguments.begin() + 1, arguments.end()}, state_.settings.as)});
  } else if (command == "withdraw") {
    add({Prefix::parse(only_argument(command, arguments)), std::nullopt});
  } else if (command == "clear") {
    check_clear(arguments, !staged_.routes && staged_.route_changes.empty());
    staged_.routes = state_.own_routes();
    staged_.routes->reserve_as(state_.tables.live().routes);
  } else {
    throw InputError(quoted(command) + " is not 'route', 'withdraw' or 'clear'");
  }
}

void TableUpdate::stage_key_line(std::string_view command, const Words& arguments) {
  if (command == "peer") {
    Peer peer = parse_peer(arguments);
    if (peer.as == state_.settings.as) throw InputError("an AS cannot be its own peer");
    add(peer);
  } else if (command == "forget") {
    add(parse_asn(only_argument(command, arguments)));
  } else if (command == "parity") {
    staged_.parity = parse_number(only_argument(command, arguments), 0, 1, "a parity");
  } else if (command == "clear") {
    check_clear(arguments, !staged_.replace_keys && staged_.key_changes.empty());
    staged_.replace_keys = true;
  } else {
    throw InputError(quoted(command) + " is not 'peer', 'forget', 'parity' or 'clear'");
  }
}

// Limits are checked here, counting every waiting change as an addition, so that a commit can fail only for
// want of memory. That ends the router, since it may leave the copies of the tables unlike.
void TableUpdate::add(RouteChange change) {
  if (pinned_.count({change.prefix.base, change.prefix.length})) return;
  const RouteTable& table = staged_.routes ? *staged_.routes : state_.tables.live().routes;
  check_room((change.route ? table.size() : 0) + staged_.route_changes.size(), RouteTable::kMaxPrefixes,
             "prefixes");
  if (staged_.route_changes.size() > std::max(kLongList, table.size())) {
    staged_.routes = table;
    for (const RouteChange& waiting : std::exchange(staged_.route_changes, {}))
      apply(waiting, *staged_.routes);
  }
  if (staged_.routes) {
    apply(change, *staged_.routes);
  } else {
    staged_.route_changes.push_back(std::move(change));
  }
}

void TableUpdate::add(const KeyChange& change) {
  bool adds = std::holds_alternative<Peer>(change) && !staged_.replace_keys;
  size_t held = adds ? state_.tables.live().keys.size() : 0;
  check_room(held + staged_.key_changes.size(), KeyTable::kMaxPeers, "peers");
  staged_.key_changes.push_back(change);
}

void TableUpdate::apply_routes(Tables& tables, const Tables* done) {
  if (staged_.routes && done) {
    tables.routes = done->routes;
  } else if (staged_.routes) {
    tables.routes = std::move(*staged_.routes);
  }
  for (const RouteChange& change : staged_.route_changes) tables.link(apply(change, tables.routes));
}

std::vector<PeerId> TableUpdate::apply_keys(KeyTable& keys) const {
  std::vector<PeerId> freed;
  auto forget = [&](Asn as) {
    if (PeerId id = keys.forget(as)) freed.push_back(id);
  };
  // A replacement sets its peers in place, so those that stay keep their ids, and with them their counts.
  std::vector<bool> named(staged_.replace_keys ? KeyTable::kIdLimit : 0);
  for (const KeyChange& change : staged_.key_changes) {
    if (const Peer* peer = std::get_if<Peer>(&change)) {
      PeerId id = keys.set(*peer);
      if (staged_.replace_keys) named[id] = true;
    } else {
      forget(std::get<Asn>(change));
    }
  }
  if (staged_.replace_keys) {
    keys.for_each([&](PeerId id) {
      if (!named[id]) forget(keys.as(id));
    });
  }
  for (PeerId id : freed) keys.recycle(id);
  return freed;
}

void TableUpdate::commit() {
  std::vector<PeerId> freed;
  state_.tables.write([&](Tables& tables, const Tables* done) {
    size_t peers = tables.keys.size();
    freed = apply_keys(tables.keys);
    apply_routes(tables, done);
    if (staged_.routes || !freed.empty() || tables.keys.size() != peers) tables.link_all();
    tables.parity = staged_.parity.value_or(tables.parity);
  });
  for (PeerCounts& counts : state_.peer_counts) {
    for (PeerId id : freed) counts.clear(id);
  }
  staged_ = {};
}

}  // namespace passgate::passport
