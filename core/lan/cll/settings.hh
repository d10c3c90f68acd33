// What an operator chooses. docs/cll-format.md describes each as an argument of CLLState.
#pragma once

#include <optional>
#include <string>

#include "core/lan/cll/wire.hh"
#include "core/time.hh"

namespace passgate::cll {

// Each can be switched off, to show what it prevents.
struct Defences {
  bool signatures = true;
  bool expiry = true;
  bool tags = true;
  bool replay = true;
  bool addresses = true;
  bool dhcp = true;
  bool plain = true;

  // All but those that `names` lists.
  static Defences without(std::string_view names);
};

struct LegacyHost {
  Ipv4 address;
  Mac mac;
  std::optional<Prefix> subnet;  // a router's

  // Words of the form ADDRESS=MAC or ADDRESS/LENGTH=MAC.
  static std::vector<LegacyHost> parse_list(std::string_view text);
};

struct Settings {
  bool encrypt = false;
  uint32_t mtu = 1500;
  std::vector<LegacyHost> legacy;
  bool legacy_broadcast = false;
  uint64_t rollover = 1800 * kSecond;
  uint64_t retry = 250 * kMillisecond;
  uint32_t tries = 12;
  uint64_t skew = 120 * kSecond;
  uint32_t checks = 1000;
  uint32_t broadcast_checks = 1000;
  Defences defences;
};

Ipv4 parse_ipv4(std::string_view text);
std::string ipv4_text(Ipv4 address);
std::string mac_text(Mac mac);

inline Address address_of(Ipv4 address) { return {uint64_t{address} << 32, 0, false}; }
inline Ipv4 ipv4_of(const Address& address) { return address.high >> 32; }

}  // namespace passgate::cll
