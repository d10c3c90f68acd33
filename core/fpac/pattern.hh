// A source and a destination prefix, laid out as the two addresses are in a header, so that matching them
// takes one comparison in IPv4.
#pragma once

#include "core/net/ip.hh"

namespace passgate::fpac {

// The addresses of a packet.
struct Ends {
  static Ends of(const uint8_t* header, bool v6) {
    return {header + (v6 ? ipv6::kSource : ipv4::kSource), v6};
  }
  uint64_t word(size_t number) const { return load_raw<uint64_t>(bytes + 8 * number); }

  const uint8_t* bytes;
  bool v6;
};

struct Pattern {
  Pattern(const Prefix& source, const Prefix& destination);

  // The packet is of the prefixes' family.
  bool matches(const Ends& ends) const {
    uint64_t differences = 0;
    for (size_t i = 0; i < (ends.v6 ? 4 : 1); i++)
      differences |= (ends.word(i) & words[i].mask) ^ words[i].bits;
    return differences == 0;
  }

  struct {
    uint64_t bits;
    uint64_t mask;
  } words[4]{};
};

inline Pattern::Pattern(const Prefix& source, const Prefix& destination) {
  uint8_t bits[32] = {}, masks[32] = {};
  size_t at = 0;
  for (const Prefix& prefix : {source, destination}) {
    prefix.base.store(bits + at);
    Address{~uint64_t{0}, ~uint64_t{0}, prefix.base.v6}.masked(prefix.length).store(masks + at);
    at += prefix.base.bits() / 8;
  }
  for (size_t i = 0; i < 4; i++)
    words[i] = {load_raw<uint64_t>(bits + 8 * i), load_raw<uint64_t>(masks + 8 * i)};
}

}  // namespace passgate::fpac
