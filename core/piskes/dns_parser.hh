// Reads a frame as a DNS query, by the general rules. dns_usual.hh has a short cut.
#pragma once

#include <array>

#include "core/piskes/dns_datagram.hh"
#include "core/piskes/dns_message.hh"
#include "core/piskes/dns_settings.hh"
#include "core/piskes/hierarchy.hh"

namespace passgate::piskes::dns {

// A message that fills a plain datagram.
struct Query {
  Frame* frame;
  Message message;
  bool v6;

  Datagram datagram() const {
    uint8_t* udp = message.data - udp::kSize;
    uint16_t header_length = fixed_header_size(v6);
    return {{udp - header_length, uint32_t(header_length + udp::kSize + message.length), header_length, v6},
            udp};
  }
};

// Returns `sound` for a well-formed query to a guarded server with the option, and `dns_legacy` for one
// without. Only those fill `query`.
Reason parse_query(const Settings& settings, Frame& frame, Query& query);

// By an address's first byte. Looking it up takes one branch for three.
inline constexpr auto kIsV4Unicast = [] {
  std::array<bool, 256> table{};
  for (unsigned first = 0; first < table.size(); first++) table[first] = Address::is_v4_unicast(first);
  return table;
}();

// Whether a reply would go from one IP host to one IP host.
inline bool is_unicast(const Datagram& datagram) {
  const IpPacket& ip = datagram.ip;
  auto is_host = [&](size_t in_v4, const Address& address) {
    if (!ip.v6) return kIsV4Unicast[ip.header[in_v4]];
    return (address.routable() || address.link_local()) && !is_mapped(address);
  };
  return is_host(ipv4::kSource, ip.source()) && is_host(ipv4::kDestination, ip.destination()) &&
         datagram.source_port() != 0;
}

}  // namespace passgate::piskes::dns
