// What one thread has seen of each upgraded AS's packets.
#pragma once

#include <array>

#include "core/huge_pages.hh"
#include "core/passport/key_table.hh"
#include "core/threads.hh"
#include "core/prefetch.hh"

namespace passgate::passport {

class PeerCounts {
 public:
  enum Kind : uint8_t { verified, bad_mac, unstamped, replayed };
  static constexpr std::array kKinds = {verified, bad_mac, unstamped, replayed};

  // A kind's counters lie together, so honest traffic keeps only one kind in the cache.
  Counter& at(Kind kind, PeerId id) { return counters_[kind * KeyTable::kIdLimit + id]; }
  uint64_t get(Kind kind, PeerId id) const { return counters_[kind * KeyTable::kIdLimit + id].get(); }

  void prefetch(PeerId id) const { prefetch_line(&counters_[verified * KeyTable::kIdLimit + id]); }

  // Only once no thread can count for the id.
  void clear(PeerId id) {
    for (Kind kind : kKinds) at(kind, id).set(0);
  }

 private:
  HugeArray<Counter> counters_{kKinds.size() * KeyTable::kIdLimit};
};

}  // namespace passgate::passport
