#include "core/net/ip.hh"

namespace passgate {

uint8_t* IpPacket::fragment_header() const {
  if (!v6) return nullptr;
  uint8_t next = protocol();
  for (size_t at = header_length; at + ipv6::kFragmentHeaderSize <= length;) {
    if (next == protocol::kFragment) return header + at;
    if (next != protocol::kRouting && next != protocol::kDestinationOptions) break;
    next = header[at];
    at += ipv6::extension_size(header + at);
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
