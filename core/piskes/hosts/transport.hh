// The fields of TCP, UDP and ICMP that a NAT changes: ports and checksums.
#pragma once

#include "core/net/icmp.hh"
#include "core/net/udp.hh"

namespace passgate::piskes {

// Where a message keeps its ports. An echo's identifier is the port of the side that asks.
struct Ports {
  // Stands in for a port that the message does not have.
  static constexpr uint16_t kAbsent = 40253;

  uint8_t* source = nullptr;
  uint8_t* destination = nullptr;

  static uint16_t value(const uint8_t* port) { return port ? load16(port) : kAbsent; }
};

// A view of what follows an IP header. In a quote it may be cut short.
struct Transport {
  uint8_t* data;
  size_t length;
  uint8_t protocol;
  bool v6;

  static Transport of(const IpPacket& ip) {
    return {ip.payload(), ip.payload_length(), ip.protocol(), ip.v6};
  }
  // For a quoted packet, of which the bytes before `end` are present.
  static Transport of_quoted(const IpPacket& ip, const uint8_t* end);
  // Looks past the Fragment header of a first fragment. A later fragment has no protocol.
  Transport past_fragment_header() const;

  Transport after(size_t size, uint8_t next) const { return {data + size, length - size, next, v6}; }
  bool is_icmp() const { return protocol == (v6 ? protocol::kIcmpv6 : protocol::kIcmp); }
  bool is_error() const { return IcmpError::matches(protocol, data, length, v6); }
  IcmpError error() const { return {data, length, v6}; }

  Ports own_ports() const;
  // The same, except that an error has those of the packet that it quotes, turned round.
  Ports flow_ports() const;

  // Null for other protocols, and if it is not present.
  uint8_t* checksum() const;
  // Whether the header is whole, and UDP's length is the message's.
  bool well_formed() const;
  // These two need a well-formed message in `ip`. UDP may go without a checksum.
  bool checksum_is_right(const IpPacket& ip) const;
  void update_checksum(const IpPacket& ip) const;

 private:
  uint64_t sum(const IpPacket& ip) const;
};

// Where an error's quote ends: at its extensions, if it has any.
inline uint8_t* end_of_quote(const IcmpError& error) {
  size_t room = error.length - IcmpError::kHeaderSize;
  size_t stated = error.padded_quote_length();
  return error.quote() + (stated ? std::min(stated, room) : room);
}

inline bool parse_quote(uint8_t* at, const uint8_t* end, bool v6, IpPacket& quoted) {
  return parse_ip_header(at, end - at, v6, quoted) == Reason::sound;
}

}  // namespace passgate::piskes
