// The verified queries that the server is working on, in a table of fixed size.
//
// An unmodified server gives nothing of the option back, and a response must be bound to its query's MAC. So
// this much must be kept, for the moment between the two. Only authentic queries enter.
#pragma once

#include <algorithm>
#include <optional>

#include "core/hash_index.hh"
#include "core/huge_pages.hh"
#include "core/net/address.hh"
#include "core/prefetch.hh"
#include "core/time.hh"

namespace passgate::piskes::dns {

class Pending {
 public:
  static constexpr uint64_t kLifetime = 10 * kSecond;  // a recursive server may take seconds

  struct alignas(64) Entry {
    Block key;
    Block mac;
    uint64_t timestamp;
    uint32_t as;
    uint16_t limit;  // on the response's length
  };

  // What a query and its response have in common. The hash is secret, so no one can aim at another's entry.
  using Name = uint64_t;
  static Name name(const Address& client, uint16_t port, const Address& server, uint16_t id) {
    uint64_t hash = mix_secretly(uint64_t{client.v6} << 32 | uint64_t{port} << 16 | id);
    if (!client.v6) return mix_secretly(hash ^ client.high ^ server.high >> 32);
    for (uint64_t word : {client.high, client.low, server.high, server.low}) hash = mix_secretly(hash ^ word);
    return hash;
  }

  explicit Pending(size_t entries) : sets_((entries + kWays - 1) / kWays), entries_(sets_.size() * kWays) {}

  void prefetch(Name name) const {
    prefetch_line(&sets_[set_of(name)]);
    prefetch_line(&entries_[set_of(name) * kWays]);
  }

  // Takes the place of the same name, or a free one, or the oldest of its set. The caller fills it.
  Entry& add(Name name, uint64_t now) {
    Set& set = sets_[set_of(name)];
    size_t way = set.find(name);
    if (way == kWays) {
      way = std::min_element(set.ends, set.ends + kWays) - set.ends;
      evicted_ += set.ends[way] > now;
    }
    set.names[way] = name;
    set.ends[way] = now + kLifetime;
    return entries_[set_of(name) * kWays + way];
  }

  std::optional<Entry> take(Name name, uint64_t now) {
    Set& set = sets_[set_of(name)];
    size_t way = set.find(name);
    if (way == kWays || std::exchange(set.ends[way], 0) <= now) return std::nullopt;
    return entries_[set_of(name) * kWays + way];
  }

  // Entries that lost their place while their response could still come.
  uint64_t evicted() const { return evicted_; }
  void reset_evicted() { evicted_ = 0; }

 private:
  static constexpr size_t kWays = 4;

  struct alignas(64) Set {
    Name names[kWays];
    uint64_t ends[kWays];

    size_t find(Name name) const { return std::find(names, names + kWays, name) - names; }
  };

  size_t set_of(Name name) const { return (name >> 32) * sets_.size() >> 32; }

  HugeVector<Set> sets_;
  HugeVector<Entry> entries_;
  uint64_t evicted_ = 0;
};

}  // namespace passgate::piskes::dns
