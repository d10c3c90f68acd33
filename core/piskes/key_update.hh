// Changes to a key store, in the language of docs/dns-guard.md: staged piece by piece, then applied together.
// One thread at a time may use an object.
#pragma once

#include <deque>
#include <set>
#include <string_view>

#include "core/piskes/state.hh"
#include "core/text.hh"

namespace passgate::piskes {

class KeyUpdate {
 public:
  static constexpr size_t kMaxChanges = 2'000'000;

  explicit KeyUpdate(State& state) : state_(state) {}

  // Takes whole lines. On an InputError, which names the line, all that was staged is gone.
  void stage(std::string_view text);
  void commit();
  void abort() { staged_ = {}; }

 private:
  struct Change {
    AsId issuer;  // none for a secret value
    AsId subject;
    Protocol protocol;
    Epoch epoch;
    Block key;
  };
  struct Staged {
    bool clear = false;
    uint64_t expire = 0;
    std::deque<Change> changes;
    // Those that the store does not have yet. Limits are checked on these, so that a commit cannot fail.
    std::set<Protocol> new_protocols;
    std::set<KeyStore::Name> new_pairs;
  };

  void stage_line(std::string_view command, const Words& arguments);
  void add(AsId issuer, AsId subject, const std::string_view* words);

  State& state_;
  Staged staged_;
};

}  // namespace passgate::piskes
