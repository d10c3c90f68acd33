// What all the ports of one router share: its settings, routes and keys.
#pragma once

#include <vector>

#include "core/crypto/cmac.hh"
#include "core/passport/peer_counts.hh"
#include "core/passport/tables.hh"
#include "core/passport/mode.hh"
#include "core/passport/shim.hh"
#include "core/replay/suppressor.hh"

namespace passgate::passport {

struct Settings {
  Asn as = kNoAs;
  std::vector<Prefix> prefixes;  // our space
  PrefixSet links;               // subnets where neighbours use addresses of ours
  std::vector<Address> local;    // this router's addresses
  std::vector<Asn> customers;
  uint8_t stamper = 0;
  uint32_t first_nonce = 0;
  uint8_t protocol = kDefaultProtocol;
  uint8_t demoted_dscp = 1;  // Lower Effort, RFC 8622
  bool demote_fragments = false;
  bool full_payload = false;
  bool sequence = false;
  uint64_t interval = replay::kDefaultInterval;
  Asn source_as = kNoAs;  // for captures: the origin of every source
  AesKernel kernel = AesKernel::fastest;
  size_t threads = 1;
};

// A thread's nonces and sequence numbers. Threads take turns in the counter's values, so none waits for
// another.
class Numbering {
 public:
  void start(const Settings& settings, size_t thread);

  uint32_t next_nonce() {
    return stamper_ | std::exchange(counter_, counter_ + step_) % (1U << Shim::kCounterBits);
  }

  // The sequence number for a Unix time. It never decreases.
  uint32_t sequence_at(uint64_t time, uint64_t interval) {
    if (time > latest_) {
      latest_ = time;
      sequence_ = time / interval;
    }
    return sequence_;
  }

 private:
  uint32_t stamper_ = 0;
  uint32_t counter_ = 0;
  uint32_t step_ = 1;
  uint32_t sequence_ = 0;
  uint64_t latest_ = 0;
};

class State {
 public:
  explicit State(Settings from);

  // These two are fixed once packets flow.
  Settings settings;
  replay::Suppressor* replay = nullptr;

  Enforcement enforcement;
  LeftRight<Tables> tables;
  PerThread<PeerCounts> peer_counts;
  PerThread<Numbering> numbering;

  void add_own_routes(RouteTable& table) const;

  // Over all threads.
  uint64_t count(PeerCounts::Kind kind, PeerId peer) const;
  bool confirmed(const KeyTable& keys, PeerId peer) const {
    return keys.confirmed(peer) || count(PeerCounts::verified, peer) > 0;
  }
};

}  // namespace passgate::passport
