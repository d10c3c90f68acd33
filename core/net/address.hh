// IPv4 and IPv6 addresses and prefixes, as one type each.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/net/bytes.hh"

namespace passgate {

// The bits are left-aligned in both families, so that prefix arithmetic is the same for both.
struct Address {
  uint64_t high;
  uint64_t low;
  bool v6;

  static Address load(const uint8_t* at, bool v6) {
    return v6 ? Address{load64(at), load64(at + 8), true} : Address{uint64_t{load32(at)} << 32, 0, false};
  }
  static Address parse(std::string_view text);

  void store(uint8_t* at) const {
    if (v6) {
      store64(at, high);
      store64(at + 8, low);
    } else {
      store32(at, high >> 32);
    }
  }

  unsigned bits() const { return v6 ? 128 : 32; }
  Address masked(unsigned length) const;

  // Unicast, and meant to cross routers.
  bool routable() const {
    if (v6) return high >> 56 != 0xFF && !link_local() && (high != 0 || low > 1);
    return is_v4_unicast(high >> 56) && !link_local();
  }
  // By an address's first byte. Loopback is left out.
  static constexpr bool is_v4_unicast(unsigned first) { return first != 0 && first != 127 && first < 224; }
  bool link_local() const { return v6 ? high >> 54 == 0xFE80 >> 6 : high >> 48 == 0xA9FE; }

  bool operator==(const Address& other) const {
    return high == other.high && low == other.low && v6 == other.v6;
  }
  bool operator!=(const Address& other) const { return !(*this == other); }
  bool operator<(const Address& other) const {
    return std::tie(v6, high, low) < std::tie(other.v6, other.high, other.low);
  }
};

struct Prefix {
  Address base;
  uint8_t length;

  // ADDRESS/LENGTH, with no bits set past the length.
  static Prefix parse(std::string_view text);

  std::string to_string() const;
  bool contains(const Address& address) const { return address.masked(length) == base; }
  bool operator==(const Prefix& other) const { return base == other.base && length == other.length; }
};

// An address together with its subnet, written as 192.0.2.1/30.
struct InterfaceAddress {
  Address address;
  Prefix subnet;

  static InterfaceAddress parse(std::string_view text);
};

// Six octets between colons or hyphens, as a number.
std::optional<uint64_t> parse_ethernet(std::string_view text);

// A set of addresses, for the short lists of a configuration.
class PrefixSet {
 public:
  void add(const Prefix& prefix);
  bool contains(const Address& address) const { return !prefixes_.empty() && search(address); }

 private:
  bool search(const Address& address) const;

  std::vector<Prefix> prefixes_;  // sorted and disjoint
};

}  // namespace passgate
