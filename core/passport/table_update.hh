// Changes to the routes and keys, staged piece by piece and then applied together.
//
// A replacement for the routes is built as its lines arrive, so that committing it is a swap and no single
// call holds up its thread for long. Other threads are never held up. One thread at a time may use an object.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string_view>
#include <variant>
#include <vector>

#include "core/passport/state.hh"
#include "core/text.hh"

namespace passgate::passport {

class TableUpdate {
 public:
  explicit TableUpdate(State& state);

  // Both take whole lines. An InputError names the line. After it, or std::bad_alloc, all that was staged is
  // gone.
  void stage_routes(std::string_view text) { stage(text, &TableUpdate::stage_route_line); }
  void stage_keys(std::string_view text) { stage(text, &TableUpdate::stage_key_line); }

  // This may throw the same two. The tables are then as they were, and nothing is staged.
  void commit();
  void abort();

 private:
  using KeyChange = std::variant<Peer, Asn>;  // an entry to set, or an AS to forget

  // Routes go straight into a replacement table if there is one, and otherwise wait in a list.
  struct Staged {
    std::optional<RouteTable> routes;
    RouteTable::Changes route_changes;
    size_t hops = 0;  // in those
    bool replace_keys = false;
    std::deque<KeyChange> key_changes;
    std::optional<unsigned> parity;
  };

  using StageLine = void (TableUpdate::*)(std::string_view command, const Words& arguments);
  void stage(std::string_view text, StageLine stage_line);
  void stage_route_line(std::string_view command, const Words& arguments);
  void stage_key_line(std::string_view command, const Words& arguments);
  void add(const Prefix& prefix, std::optional<Route> route);  // none to withdraw
  void add(const KeyChange& change);

  // What changing the keys needs besides the table.
  struct KeyWork {
    std::vector<PeerId> freed;  // the ids that are no longer in use
    std::vector<bool> named;    // by id, in a replacement
  };
  KeyWork prepare_keys(KeyTable& keys) const;
  void apply_routes(Tables& tables, const Tables* done);
  void apply_keys(KeyTable& keys, KeyWork& work) const;

  State& state_;
  std::set<std::pair<Address, uint8_t>> pinned_;  // our configured prefixes
  Staged staged_;
};

}  // namespace passgate::passport
