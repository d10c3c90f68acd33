// Finds the UDP header behind all that IP can put in front of it, and rewrites a datagram's envelope.
#pragma once

#include "core/net/ip.hh"
#include "core/net/udp.hh"

namespace passgate::piskes::dns {

// How a packet holds UDP.
enum class Shape : uint8_t {
  plain,
  options,         // behind IPv4 options or IPv6 extension headers
  first_fragment,  // with its UDP header
  hidden,          // a first fragment that ends too soon to tell
  cut,             // a whole packet that ends inside these headers
  none,            // another protocol, or a later fragment
};

struct Datagram {
  IpPacket ip;
  uint8_t* udp;  // for the first three shapes

  static bool is_plain(const IpPacket& ip) {
    return ip.header_length == fixed_header_size(ip.v6) && ip.protocol() == protocol::kUdp &&
           !ip.is_v4_fragment() && ip.payload_length() >= udp::kSize;
  }
  Shape locate() {
    udp = ip.payload();
    return is_plain(ip) ? Shape::plain : locate_unusual();
  }

  uint16_t source_port() const { return load16(udp + udp::kSourcePort); }
  uint16_t destination_port() const { return load16(udp + udp::kDestinationPort); }
  uint8_t* payload() const { return udp + udp::kSize; }
  uint32_t payload_length() const { return ip.end() - payload(); }
  bool length_is_right() const { return load16(udp + udp::kLength) == ip.end() - udp; }

  // These leave the lengths and the checksums to `finish`. The first addresses a plain datagram to its
  // sender, and the second makes any other plain. Pointers into the payload stay valid.
  void turn_round(Frame& frame);
  void make_plain(Frame& frame);
  // Ends the frame after `size` bytes of payload.
  void finish(Frame& frame, size_t size) {
    resize(frame, size);
    write_checksums();
  }
  // The same in two steps. Between them the checksums are zero.
  void resize(Frame& frame, size_t size) {
    ip.set_length(ip.header_length + udp::kSize + size);
    if (!ip.v6) store16(ip.header + ipv4::kChecksum, 0);
    store16(udp + udp::kLength, udp::kSize + size);
    store16(udp + udp::kChecksum, 0);
    frame.length = ip.end() - frame.data;
  }
  void write_checksums() const;

 private:
  Shape locate_unusual();
  void write_header(uint8_t* at, const Address& source, const Address& destination);
};

}  // namespace passgate::piskes::dns
