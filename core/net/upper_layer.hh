// Finds what a host would find behind a packet's extension headers, so that none of them gets round a guard.
#pragma once

#include <optional>

#include "core/net/ip.hh"

namespace passgate {

// A hop-by-hop header counts in any place, since a host may take it.
inline constexpr bool is_ipv6_extension(uint8_t type) {
  return type == protocol::kHopByHop || type == protocol::kRouting || type == protocol::kFragment ||
         type == protocol::kAuthentication || type == protocol::kDestinationOptions;
}

struct UpperLayer {
  std::optional<uint8_t> protocol;  // none if the headers hide it
  uint8_t* data;
  size_t size;
  bool fragment;
  bool later_fragment;  // so `data` is no header
  // False, with a size of zero, if the headers run past the packet's end. The same goes for an offset in a
  // second Fragment header, which could hide anything in a first fragment.
  bool reached;

  // A later fragment never is, since a host has no use for it without the first.
  bool may_be(uint8_t wanted) const { return !later_fragment && protocol.value_or(wanted) == wanted; }
};

// Whether the search goes on behind an Authentication header in IPv4, as it does in IPv6.
enum class Ipv4Ipsec : uint8_t { stop, enter };

UpperLayer find_upper_layer(const IpPacket& ip, Ipv4Ipsec ipsec = Ipv4Ipsec::stop);

}  // namespace passgate
