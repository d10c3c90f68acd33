// A made-up Internet as one border router sees it: prefixes, AS paths and keys. It is the same in every run.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "core/crypto/block.hh"
#include "core/net/prefix_trie.hh"
#include "core/passport/route.hh"

namespace passgate::bench {

using passport::Asn;
using Random = std::mt19937_64;

inline constexpr Asn kOurAs = 64500;
inline constexpr Asn kNeighbor = 64501;  // the AS that packets arrive from
inline constexpr const char* kOurPrefixes[] = {"198.51.100.0/24", "2001:db8:100::/48"};

class Internet {
 public:
  struct Network {
    Prefix prefix;
    uint32_t owner;  // as an index of `ases()`
  };
  struct Host {
    Address address;
    uint32_t owner;
  };

  // At scale 1: 1.1 million IPv4 prefixes, 250,000 IPv6 prefixes and 80,000 ASes.
  explicit Internet(double scale);

  const std::vector<Asn>& ases() const { return ases_; }
  const std::vector<Network>& networks(bool v6) const { return networks_[v6]; }
  // An address inside a network. It belongs to another AS if a longer prefix covers it.
  Host host(const Network& network, Random& random) const;

  // Half of the ASes are at each parity, as they are after some re-keying.
  static unsigned parity(uint32_t owner) { return owner % 2; }
  static Block key(uint32_t owner, bool for_stamping);

  // In the languages of docs/elements.md. A path has `hops` ASes with ours, or any realistic number for 0.
  std::string routes(unsigned hops) const;
  std::string keys() const;

 private:
  void add_networks(bool v6, size_t count, Random& random);

  std::vector<Asn> ases_;
  std::vector<Network> networks_[2];
  PrefixTrie owners_;
};

}  // namespace passgate::bench
