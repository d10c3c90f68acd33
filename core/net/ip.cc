#include "core/net/ip.hh"

namespace passgate {

uint8_t* find_fragment_header(IpPacket ipv6) {
  uint8_t next = ipv6.protocol();
  for (size_t at = ipv6.header_length; at + ipv6::kFragmentHeaderSize <= ipv6.length;) {
    if (next == protocol::kFragment) return ipv6.header + at;
    if (next != protocol::kRouting && next != protocol::kDestinationOptions) break;
    next = ipv6.header[at];
    at += ipv6::extension_size(ipv6.header + at);
  }
  return nullptr;
}

IpPacket write_ip_header(uint8_t* at, uint32_t length, uint8_t protocol, uint8_t ttl, const Address& source,
                         const Address& destination) {
  IpPacket ip{at, 0, static_cast<uint16_t>(fixed_header_size(source.v6)), source.v6};
  std::memset(at, 0, ip.header_length);
  at[0] = ip.v6 ? 0x60 : 0x45;
  ip.set_length(length);
  ip.protocol() = protocol;
  ip.ttl() = ttl;
  ip.set_source(source);
  ip.set_destination(destination);
  return ip;
}

}  // namespace passgate
