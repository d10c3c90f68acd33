#include "bench/packets/internet.hh"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>

namespace passgate::bench {
namespace {

struct Share {
  unsigned value;
  unsigned per_mille;
};

// Roughly those of a full BGP table.
const std::vector<Share> kLengths[2] = {{{12, 1},
                                         {14, 1},
                                         {15, 2},
                                         {16, 13},
                                         {17, 8},
                                         {18, 13},
                                         {19, 24},
                                         {20, 44},
                                         {21, 52},
                                         {22, 112},
                                         {23, 105},
                                         {24, 625}},
                                        {{29, 25},
                                         {32, 115},
                                         {33, 20},
                                         {34, 20},
                                         {35, 10},
                                         {36, 40},
                                         {38, 15},
                                         {40, 100},
                                         {42, 15},
                                         {44, 100},
                                         {45, 15},
                                         {46, 30},
                                         {47, 35},
                                         {48, 460}}};
const std::vector<Share> kHops = {{3, 150}, {4, 420}, {5, 290}, {6, 100}, {7, 30}, {8, 10}};
// The regional registries' /12s.
constexpr uint64_t kRegistries[] = {0x240, 0x260, 0x280, 0x2A0, 0x2C0};
constexpr uint32_t kPathsPerAs = 2;

unsigned draw(const std::vector<Share>& shares, uint64_t random) {
  unsigned left = random % 1000;
  for (const Share& share : shares) {
    if (left < share.per_mille) return share.value;
    left -= share.per_mille;
  }
  return shares.back().value;
}

// The SplitMix64 finalizer: randomness that depends on its input alone.
uint64_t scramble(uint64_t word) {
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
  word = (word ^ word >> 27) * 0x94D049BB133111EB;
  return word ^ word >> 31;
}

std::string hex(const Block& key) {
  char digits[2 * kBlockSize + 1];
  std::snprintf(digits, sizeof digits, "%016jx%016jx", uintmax_t{load64(key.data())},
                uintmax_t{load64(key.data() + 8)});
  return digits;
}

}  // namespace

Internet::Internet(double scale) {
  Random random(1);
  ases_.resize(400'000);
  std::iota(ases_.begin(), ases_.end(), 65'552);
  std::shuffle(ases_.begin(), ases_.end(), random);
  ases_.resize(std::lround(80'000 * scale));
  add_networks(false, std::lround(1'100'000 * scale), random);
  add_networks(true, std::lround(250'000 * scale), random);
}

// Real prefixes cluster, and a few ASes own most. These lie anywhere in the unicast space, or in their AS's
// IPv6 /32, and belong to all ASes alike, which is harder on caches.
void Internet::add_networks(bool v6, size_t count, Random& random) {
  Address ours = Prefix::parse(kOurPrefixes[v6]).base;
  while (networks_[v6].size() < count) {
    uint32_t owner = networks_[v6].size() % ases_.size();
    uint64_t allocation = kRegistries[owner % std::size(kRegistries)] << 20 | scramble(owner) >> 44;
    Address address{v6 ? allocation << 32 | random() >> 32 : random(), 0, v6};
    uint8_t length = draw(kLengths[v6], random());
    Prefix prefix{address.masked(length), length};
    if (!prefix.base.routable() || prefix.contains(ours)) continue;
    if (PrefixTrie::Value former = owners_.insert(prefix, owner + 1)) {
      owners_.insert(prefix, former);
    } else {
      networks_[v6].push_back({prefix, owner});
    }
  }
}

Internet::Host Internet::host(const Network& network, Random& random) const {
  const auto& [base, length] = network.prefix;
  for (;;) {
    Address address{base.high | random() >> length, base.v6 ? random() : 0, base.v6};
    address = address.masked(address.bits());
    if (address.routable()) return {address, owners_.lookup(address) - 1};
  }
}

Block Internet::key(uint32_t owner, bool for_stamping) {
  Block key;
  for (uint64_t half : {0, 1})
    store64(&key[8 * half], scramble(uint64_t{owner + 1} << 2 | for_stamping << 1 | half));
  return key;
}

std::string Internet::routes(unsigned hops) const {
  std::string text;
  for (const auto& networks : networks_) {
    for (const Network& network : networks) {
      uint64_t path =
          scramble(network.owner * kPathsPerAs + scramble(network.prefix.base.high) % kPathsPerAs + 1);
      text.append("route ").append(network.prefix.to_string());
      // Going backwards in steps from the origin, no AS follows itself.
      size_t step = 1 + path / 1000 % (ases_.size() - 1);
      for (size_t left = (hops ? hops : draw(kHops, path)) - 1; left-- > 0;) {
        text.append(" ").append(std::to_string(ases_[(network.owner + left * step) % ases_.size()]));
      }
      text.append("\n");
    }
  }
  return text;
}

std::string Internet::keys() const {
  std::string text;
  for (uint32_t owner = 0; owner < ases_.size(); owner++) {
    std::string its = std::to_string(parity(owner));
    text.append("peer ").append(std::to_string(ases_[owner])).append(" parity=").append(its);
    text.append(" stamp0=").append(hex(key(owner, true)));
    text.append(" verify").append(its).append("0=").append(hex(key(owner, false))).append("\n");
  }
  return text;
}

}  // namespace passgate::bench
