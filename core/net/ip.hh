// A view of an IPv4 or IPv6 packet, and the parser that makes one.
#pragma once

#include <algorithm>

#include "core/frame.hh"
#include "core/net/address.hh"
#include "core/net/checksum.hh"

namespace passgate {

inline constexpr size_t kEthernetAddressSize = 6;
inline constexpr size_t kEthernetHeaderSize = 14;  // without tags
inline constexpr uint8_t kEthernetGroupBit = 1;    // in an address's first byte
inline constexpr size_t kMaxVlanTags = 8;
inline constexpr uint32_t kMaxIpLength = 65535;

namespace ether_type {
inline constexpr uint16_t kIpv4 = 0x0800, kIpv6 = 0x86DD, kVlan = 0x8100, kOuterVlan = 0x88A8;
}

namespace protocol {
inline constexpr uint8_t kHopByHop = 0, kIcmp = 1, kIpv4 = 4, kTcp = 6, kUdp = 17, kIpv6 = 41, kRouting = 43,
                         kFragment = 44, kAuthentication = 51, kIcmpv6 = 58, kNone = 59,
                         kDestinationOptions = 60;
}

// Offsets and sizes in the fixed headers.
namespace ipv4 {
inline constexpr size_t kLength = 2, kId = 4, kFragment = 6, kTtl = 8, kProtocol = 9, kChecksum = 10,
                        kSource = 12, kDestination = 16, kHeaderSize = 20;
inline constexpr uint16_t kDontFragment = 0x4000, kMoreFragments = 0x2000, kOffsetMask = 0x1FFF;
}  // namespace ipv4

namespace ipv6 {
inline constexpr size_t kLength = 4, kProtocol = 6, kTtl = 7, kSource = 8, kDestination = 24,
                        kHeaderSize = 40, kFragmentHeaderSize = 8;
inline constexpr size_t extension_size(const uint8_t* header) { return (header[1] + 1) * size_t{8}; }
}  // namespace ipv6

inline constexpr size_t fixed_header_size(bool v6) { return v6 ? ipv6::kHeaderSize : ipv4::kHeaderSize; }

struct IpPacket;
uint8_t* find_fragment_header(IpPacket ipv6);

// Setters leave the IPv4 checksum to a final `update_checksum`.
struct IpPacket {
  uint8_t* header;
  uint32_t length;         // of the whole packet, without link padding
  uint16_t header_length;  // with IPv4 options, or an IPv6 hop-by-hop header
  bool v6;

  uint8_t* payload() const { return header + header_length; }
  uint32_t payload_length() const { return length - header_length; }
  uint8_t* end() const { return header + length; }

  // The protocol of `payload()`.
  uint8_t& protocol() const {
    if (!v6) return header[ipv4::kProtocol];
    return header[header_length > ipv6::kHeaderSize ? ipv6::kHeaderSize : ipv6::kProtocol];
  }
  uint8_t& ttl() const { return header[v6 ? ipv6::kTtl : ipv4::kTtl]; }

  Address source() const { return Address::load(header + (v6 ? ipv6::kSource : ipv4::kSource), v6); }
  Address destination() const {
    return Address::load(header + (v6 ? ipv6::kDestination : ipv4::kDestination), v6);
  }
  bool routable() const { return source().routable() && destination().routable(); }
  void set_source(const Address& to) const { to.store(header + (v6 ? ipv6::kSource : ipv4::kSource)); }
  void set_destination(const Address& to) const {
    to.store(header + (v6 ? ipv6::kDestination : ipv4::kDestination));
  }

  void set_length(uint32_t to) {
    length = to;
    store16(header + (v6 ? ipv6::kLength : ipv4::kLength), v6 ? to - ipv6::kHeaderSize : to);
  }

  uint8_t traffic_class() const { return v6 ? load16(header) >> 4 : header[1]; }
  void set_traffic_class(uint8_t to) const {
    store16(header, v6 ? (load16(header) & 0xF00F) | to << 4 : header[0] << 8 | to);
  }
  uint8_t dscp() const { return traffic_class() >> 2; }
  uint8_t ecn() const { return traffic_class() & 3; }
  void set_dscp(uint8_t to) const { set_traffic_class(to << 2 | ecn()); }
  void set_ecn(uint8_t to) const { set_traffic_class(dscp() << 2 | to); }

  // Whether hosts could misread the packet once so many bytes are out of it and `next` follows its header.
  // In IPv6, a payload length of zero may pass for a jumbogram's. And a hop-by-hop header that moves up to
  // the first place brings what follows it, such as a shim, into view without a check.
  bool would_be_misread(size_t removed, uint8_t next) const {
    bool hollow = length == ipv6::kHeaderSize + removed && next != protocol::kNone;
    return v6 && (hollow || next == protocol::kHopByHop);
  }

  // Whether the payload starts with one. Verifiers refuse that, so stampers do too.
  bool has_late_hop_by_hop() const { return v6 && protocol() == protocol::kHopByHop; }

  bool may_fragment() const { return !v6 && !(load16(header + ipv4::kFragment) & ipv4::kDontFragment); }
  void set_may_fragment(bool may) const {
    uint16_t others = load16(header + ipv4::kFragment) & ~ipv4::kDontFragment;
    store16(header + ipv4::kFragment, may ? others : others | ipv4::kDontFragment);
  }

  bool is_v4_fragment() const {
    return !v6 && load16(header + ipv4::kFragment) & (ipv4::kMoreFragments | ipv4::kOffsetMask);
  }
  bool is_later_v4_fragment() const { return !v6 && load16(header + ipv4::kFragment) & ipv4::kOffsetMask; }
  // The IPv6 Fragment header, or null.
  uint8_t* fragment_header() const { return v6 ? find_fragment_header(*this) : nullptr; }
  bool is_fragment() const { return v6 ? fragment_header() != nullptr : is_v4_fragment(); }

  // A sum with a right checksum folds to all ones. It is not zero, since the version is not.
  bool checksum_is_right() const { return v6 || header_sum() % 0xFFFF == 0; }
  void update_checksum() const {
    if (v6) return;
    store16(header + ipv4::kChecksum, 0);
    store_raw(header + ipv4::kChecksum, checksum_of(header_sum()));
  }
  // In wire order: the sum comes out the same whichever way its words are read.
  uint64_t header_sum() const {
    uint64_t sum = 0;
    for (size_t at = 0; at < ipv4::kHeaderSize; at += 4) sum += load_raw<uint32_t>(header + at);
    for (size_t at = ipv4::kHeaderSize; __builtin_expect(at < header_length, 0); at += 4)
      sum += load_raw<uint32_t>(header + at);
    return sum;
  }
};

// Calls `work` with the packet. Each family has a call of its own, so that the compiler can make a version of
// `work` for each.
template <typename Work>
auto in_its_family(const IpPacket& ip, Work work) {
  if (ip.v6) return work(IpPacket{ip.header, ip.length, ip.header_length, true});
  return work(IpPacket{ip.header, ip.length, ip.header_length, false});
}

// Writes a header without options whose other fields are zero.
IpPacket write_ip_header(uint8_t* at, uint32_t length, uint8_t protocol, uint8_t ttl, const Address& source,
                         const Address& destination);

// Reads the header at `at`, where `size` bytes are present; the packet itself may be cut short.
inline Reason parse_ip_header(uint8_t* at, size_t size, bool v6, IpPacket& ip) {
  if (size < fixed_header_size(v6)) return Reason::truncated;
  if (at[0] >> 4 != (v6 ? 6 : 4)) return Reason::bad_header;
  if (!v6) {
    ip = {at, load16(at + ipv4::kLength), static_cast<uint16_t>((at[0] & 0x0F) * 4), false};
    if (ip.header_length < ipv4::kHeaderSize || ip.length < ip.header_length) return Reason::bad_header;
    return ip.header_length <= size ? Reason::sound : Reason::truncated;
  }
  ip = {at, static_cast<uint32_t>(load16(at + ipv6::kLength) + ipv6::kHeaderSize), ipv6::kHeaderSize, true};
  if (ip.payload_length() == 0 && ip.protocol() != protocol::kNone) return Reason::bad_header;
  if (ip.protocol() == protocol::kHopByHop) {
    size_t present = std::min<size_t>(size, ip.length) - ipv6::kHeaderSize;
    if (present < 2 || present < ipv6::extension_size(ip.payload())) {
      return size < ip.length ? Reason::truncated : Reason::bad_header;
    }
    ip.header_length += ipv6::extension_size(ip.payload());
  }
  return Reason::sound;
}

// Returns `sound` for a sound and routable packet. `ip` is also valid after `bad_checksum` and `unroutable`.
inline Reason parse_ip(uint8_t* at, size_t size, bool v6, IpPacket& ip) {
  if (Reason reason = parse_ip_header(at, size, v6, ip); reason != Reason::sound) return reason;
  if (size < ip.length) return Reason::truncated;
  if (!ip.checksum_is_right()) return Reason::bad_checksum;
  return ip.routable() ? Reason::sound : Reason::unroutable;
}

// Finds the IP header of an Ethernet frame, and returns what `take(at, size, v6)` makes of it. Each family
// has a call of its own, so that the compiler can make a version of `take` for each.
//
// Linux accepts any depth of priority tags, so a packet under more tags than any engine reads must be
// dropped, and not skipped.
template <typename Take>
Reason find_ip(const Frame& frame, Take take) {
  for (size_t tags = 0, at = 2 * kEthernetAddressSize; at + 2 <= frame.length; tags++, at += 4) {
    if (tags > kMaxVlanTags) return Reason::too_many_tags;
    uint16_t type = load16(frame.data + at);
    if (type == ether_type::kIpv4) return take(frame.data + at + 2, frame.length - at - 2, false);
    if (type == ether_type::kIpv6) return take(frame.data + at + 2, frame.length - at - 2, true);
    if (type != ether_type::kVlan && type != ether_type::kOuterVlan) break;
  }
  return Reason::not_ip;
}

// `parse_ip` for an Ethernet frame.
inline Reason parse_frame(const Frame& frame, IpPacket& ip) {
  return find_ip(frame, [&](uint8_t* at, size_t size, bool v6) { return parse_ip(at, size, v6, ip); });
}

inline bool is_ethernet_group(const uint8_t* address) { return address[0] & kEthernetGroupBit; }

inline uint64_t ethernet_number(const uint8_t* address) {
  return uint64_t{load32(address)} << 16 | load16(address + 4);
}

// Turns a frame round, towards the node that sent it.
inline void swap_ethernet_addresses(uint8_t* frame) {
  std::swap_ranges(frame, frame + kEthernetAddressSize, frame + kEthernetAddressSize);
}

}  // namespace passgate
