#include "core/passport/table_update.hh"

#include "core/passport/table_text.hh"
#include "core/script.hh"

namespace passgate::passport {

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
    check_clear(arguments, !staged_.keys && staged_.key_changes.empty());
    staged_.keys.emplace();
  } else {
    throw InputError(quoted(command) + " is not 'peer', 'forget', 'parity' or 'clear'");
  }
}

// Limits are checked here, counting every waiting change as an addition, so that a commit cannot fail.
void TableUpdate::add(RouteChange change) {
  if (pinned_.count({change.prefix.base, change.prefix.length})) return;
  size_t held = change.route ? (staged_.routes ? *staged_.routes : state_.routes).size() : 0;
  check_room(held + staged_.route_changes.size(), RouteTable::kMaxPrefixes, "prefixes");
  if (staged_.routes) {
    apply(std::move(change), *staged_.routes);
  } else {
    staged_.route_changes.push_back(std::move(change));
  }
}

void TableUpdate::add(const KeyChange& change) {
  const KeyTable& table = staged_.keys ? *staged_.keys : state_.keys;
  size_t held = std::holds_alternative<Peer>(change) ? table.peers().size() : 0;
  check_room(held + staged_.key_changes.size(), KeyTable::kMaxPeers, "peers");
  if (staged_.keys) {
    apply(change, *staged_.keys);
  } else {
    staged_.key_changes.push_back(change);
  }
}

void TableUpdate::apply(RouteChange change, RouteTable& table) {
  if (change.route) {
    table.set(change.prefix, std::move(*change.route));
  } else {
    table.withdraw(change.prefix);
  }
}

void TableUpdate::apply(const KeyChange& change, KeyTable& table) {
  if (const Asn* as = std::get_if<Asn>(&change)) return table.forget(*as);
  Peer peer = std::get<Peer>(change);
  if (const Peer* former = table.find(peer.as)) {
    peer.confirmed |= former->confirmed;
    peer.counts = former->counts;
  }
  table.set(peer);
}

void TableUpdate::commit() {
  if (staged_.routes) state_.routes = std::move(*staged_.routes);
  for (RouteChange& change : staged_.route_changes) apply(std::move(change), state_.routes);

  if (staged_.keys) {
    for (const Peer& former : state_.keys.peers()) {
      if (Peer* peer = staged_.keys->find(former.as)) {
        peer->confirmed |= former.confirmed;
        peer->counts = former.counts;
      }
    }
    state_.keys = std::move(*staged_.keys);
  }
  for (const KeyChange& change : staged_.key_changes) apply(change, state_.keys);
  state_.parity = staged_.parity.value_or(state_.parity);
  staged_ = {};
}

}  // namespace passgate::passport
