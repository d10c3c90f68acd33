// Changes to a key store, in the language of docs/dns-guard.md: staged piece by piece, then applied together.
// One thread at a time may use an object.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string_view>

#include "core/piskes/state.hh"
#include "core/text.hh"

namespace passgate::piskes {

class KeyUpdate {
 public:
  static constexpr size_t kMaxChanges = 2'000'000;

  explicit KeyUpdate(State& state) : state_(state) {}

  // Takes whole lines. An InputError names the line. After it, or std::bad_alloc, all that was staged is
  // gone.
  void stage(std::string_view text);
  // `along` runs once nothing else can fail, so that another table can change together with this one. If
  // either throws, the store is as it was, and nothing is staged.
  void commit(const std::function<void()>& along = [] {});
  void abort();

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
    // Those that the store does not have yet. Limits are checked on these.
    std::set<Protocol> new_protocols;
    std::set<KeyStore::Name> new_pairs;
  };

  void stage_line(std::string_view command, const Words& arguments);
  void add(AsId issuer, AsId subject, const std::string_view* words);

  // The lists of epochs that change, as they will be.
  KeyStore draft(const KeyStore& store) const;

  State& state_;
  Staged staged_;
};

}  // namespace passgate::piskes
