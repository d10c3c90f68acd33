#include "core/passport/table_update.hh"

#include "core/passport/table_text.hh"
#include "core/room.hh"
#include "core/script.hh"

namespace passgate::passport {
namespace {

// A list of changes that is longer than this, and than the table, goes into a copy of the table instead.
constexpr size_t kLongList = 10'000;

}  // namespace

TableUpdate::TableUpdate(State& state) : state_(state) {
  for (const Prefix& prefix : state.settings.prefixes) pinned_.emplace(prefix.base, prefix.length);
}

void TableUpdate::stage(std::string_view text, StageLine stage_line) {
  try {
    run_script(text, [&](std::string_view command, const Words& arguments) {
      (this->*stage_line)(command, arguments);
    });
  } catch (...) {
    abort();
    throw;
  }
}

void TableUpdate::stage_route_line(std::string_view command, const Words& arguments) {
  if (command == "route") {
    if (arguments.empty()) throw InputError("a route needs a prefix");
    Prefix prefix = Prefix::parse(arguments[0]);
    add(prefix, parse_route({arguments.begin() + 1, arguments.end()}, state_.settings.as));
  } else if (command == "withdraw") {
    add(Prefix::parse(only_argument(command, arguments)), std::nullopt);
  } else if (command == "clear") {
    check_clear(arguments, !staged_.routes && staged_.route_changes.empty());
    state_.add_own_routes(staged_.routes.emplace(state_.settings.as));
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

// Every waiting change counts as an addition, so that the error can name the line.
void TableUpdate::add(const Prefix& prefix, std::optional<Route> route) {
  if (pinned_.count({prefix.base, prefix.length})) return;
  const RouteTable& table = staged_.routes ? *staged_.routes : state_.tables.live().routes;
  check_room((route ? table.size() : 0) + staged_.route_changes.size(), RouteTable::kMaxPrefixes, "prefixes");
  if (staged_.route_changes.size() > std::max(kLongList, table.size())) {
    staged_.routes = table;
    staged_.routes->apply(staged_.route_changes);
    staged_.route_changes.clear();
  }
  if (staged_.routes) return route ? staged_.routes->set(prefix, *route) : staged_.routes->withdraw(prefix);
  staged_.hops += route ? route->transit.size() : 0;
  check_room(staged_.hops, RouteTable::kMaxHops, "ASes in all paths");
  staged_.route_changes[{prefix.base, prefix.length}] = {std::move(route)};
}

void TableUpdate::add(const KeyChange& change) {
  bool adds = std::holds_alternative<Peer>(change) && !staged_.replace_keys;
  size_t held = adds ? state_.tables.live().keys.size() : 0;
  check_room(held + staged_.key_changes.size(), KeyTable::kMaxPeers, "peers");
  staged_.key_changes.push_back(change);
}

TableUpdate::KeyWork TableUpdate::prepare_keys(KeyTable& keys) const {
  std::vector<Asn> newcomers;
  size_t forgotten = 0;
  for (const KeyChange& change : staged_.key_changes) {
    const Peer* peer = std::get_if<Peer>(&change);
    forgotten += !peer;
    if (peer && keys.find(peer->as) == kNoPeer) newcomers.push_back(peer->as);
  }
  size_t ids = keys.make_room(newcomers, forgotten);
  KeyWork work{{}, std::vector<bool>(staged_.replace_keys ? ids : 0)};
  work.freed.reserve(staged_.replace_keys ? ids : forgotten);
  return work;
}

void TableUpdate::apply_routes(Tables& tables, const Tables* done) {
  const RouteTable& coming = !staged_.routes ? tables.routes : done ? done->routes : *staged_.routes;
  make_room_for(coming.id_limit() + staged_.route_changes.size(), tables.origins);
  if (!staged_.routes) {
    tables.routes.apply(staged_.route_changes);
  } else if (done) {
    tables.routes = done->routes;
  } else {
    tables.routes = std::move(*staged_.routes);
  }
}

void TableUpdate::apply_keys(KeyTable& keys, KeyWork& work) const {
  auto forget = [&](Asn as) {
    if (PeerId id = keys.forget(as)) work.freed.push_back(id);
  };
  // A replacement sets its peers in place, so those that stay keep their ids, and with them their counts.

  for (const KeyChange& change : staged_.key_changes) {
    if (const Peer* peer = std::get_if<Peer>(&change)) {
      PeerId id = keys.set(*peer);
      if (staged_.replace_keys) work.named[id] = true;
    } else {
      forget(std::get<Asn>(change));
    }
  }
  if (staged_.replace_keys) {
    keys.for_each([&](PeerId id) {
      if (!work.named[id]) forget(keys.as(id));
    });
  }
  for (PeerId id : work.freed) keys.recycle(id);
}

void TableUpdate::commit() {
  KeyWork work;
  try {
    state_.tables.write([&](Tables& tables, const Tables* done) {
      KeyWork prepared = prepare_keys(tables.keys);
      apply_routes(tables, done);
      // Nothing after this takes memory.
      size_t peers = tables.keys.size();
      apply_keys(tables.keys, prepared);
      if (staged_.routes || !prepared.freed.empty() || tables.keys.size() != peers) {
        tables.link_all();
      } else {
        for (const auto& [prefix, change] : staged_.route_changes) tables.link(change.id);
      }
      tables.parity = staged_.parity.value_or(tables.parity);
      work = std::move(prepared);
    });
  } catch (...) {
    abort();
    throw;
  }
  for (PeerCounts& counts : state_.peer_counts) {
    for (PeerId id : work.freed) counts.clear(id);
  }
  abort();
}

// Member by member, since even an empty deque takes memory.
void TableUpdate::abort() {
  staged_.routes.reset();
  staged_.route_changes.clear();
  staged_.hops = 0;
  staged_.replace_keys = false;
  staged_.key_changes.clear();
  staged_.parity.reset();
}

}  // namespace passgate::passport
