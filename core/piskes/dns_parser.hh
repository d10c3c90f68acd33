// Reads a frame as a DNS query: by the general rules, or by a short cut for the usual one.
#pragma once

#include "core/piskes/dns_datagram.hh"
#include "core/piskes/dns_message.hh"
#include "core/piskes/dns_settings.hh"
#include "core/piskes/hierarchy.hh"

namespace passgate::piskes::dns {

struct Query {
  Frame* frame;
  Datagram datagram;
  Message message;
};

// Returns `sound` for a well-formed query to a guarded server with the option, and `dns_legacy` for one
// without. Only those fill `query`.
Reason parse_query(const Settings& settings, Frame& frame, Query& query);

// Whether the big-endian number at `at` has these bits under the mask. The bytes of the constants are
// swapped, which costs nothing.
template <typename Word>
bool has_bits(const uint8_t* at, Word mask, Word bits) {
  auto wire = [](uint64_t number) { return Word(htobe64(number << (64 - 8 * sizeof(Word)))); };
  return (load_raw<Word>(at) & wire(mask)) == wire(bits);
}

// Whether a reply would go from one host to one host.
inline bool is_unicast(const Frame& frame, const Datagram& datagram) {
  const IpPacket& ip = datagram.ip;
  auto is_host = [&](size_t in_v4, const Address& address) {
    if (!ip.v6) return Address::is_v4_unicast(ip.header[in_v4]);
    return (address.routable() || address.link_local()) && !is_mapped(address);
  };
  return !((frame.data[0] | frame.data[kEthernetAddressSize]) & 1) && is_host(ipv4::kSource, ip.source()) &&
         is_host(ipv4::kDestination, ip.destination()) && datagram.source_port() != 0;
}

// The usual query has no tag, IP option or padding, one question, and one record: OPT, with our option alone.
// So every field lies at a fixed distance from an end of the frame, and nothing waits for the name.
//
// If this returns true, `parse_query` would have returned `sound` and the same `query`.
template <bool kV6>
bool parse_usual_query(const Settings& settings, Frame& frame, Query& query) {
  constexpr size_t kUdpAt = kEthernetHeaderSize + fixed_header_size(kV6), kMessageAt = kUdpAt + udp::kSize;
  constexpr size_t kRecordSize = opt::kSize + option::kSize, kTypeAndClass = 4;
  constexpr size_t kWithoutName = kMessageAt + header::kSize + kTypeAndClass + kRecordSize;
  size_t length = frame.length;
  if (length <= kWithoutName || length > kWithoutName + kMaxNameSize) return false;

  uint8_t* data = frame.data;
  const uint8_t* type = data + 2 * kEthernetAddressSize;
  if (kV6 ? !has_bits<uint32_t>(type, 0xFFFF'F000, uint32_t{ether_type::kIpv6} << 16 | 0x6000)
          : !has_bits<uint32_t>(type, 0xFFFF'FF00, uint32_t{ether_type::kIpv4} << 16 | 0x4500)) {
    return false;
  }

  // Each label's place depends on the one before. This comes first, so that the rest runs while it waits.
  size_t at = kMessageAt + header::kSize, root = length - kRecordSize - kTypeAndClass - 1;
  while (at < root) {
    size_t size = data[at];
    if (size - 1 >= kMaxLabelSize) return false;
    at += 1 + size;
  }
  if (at != root || data[root] != 0) return false;

  IpPacket ip{data + kEthernetHeaderSize, uint32_t(length - kEthernetHeaderSize), fixed_header_size(kV6),
              kV6};
  const uint8_t *message = data + kMessageAt, *record = data + length - kRecordSize;
  if constexpr (kV6) {
    if (load16(ip.header + ipv6::kLength) != length - kUdpAt || ip.protocol() != udp::kProtocol) return false;
  } else {
    constexpr uint32_t kFragmentBits = ipv4::kMoreFragments | ipv4::kOffsetMask;
    if (!has_bits<uint32_t>(ip.header + ipv4::kFragment, kFragmentBits << 16 | 0xFF, udp::kProtocol))
      return false;
    if (load16(ip.header + ipv4::kLength) != ip.length || !ip.checksum_is_right()) return false;
  }
  Datagram datagram{ip, data + kUdpAt};
  if (load32(datagram.udp + udp::kDestinationPort) != (uint32_t{settings.port} << 16 | (length - kUdpAt)))
    return false;
  if (!is_unicast(frame, datagram) || (settings.servers && !settings.guards(ip.destination()))) return false;

  constexpr uint64_t kCounts = 0x0001'0000'0000'0001;
  constexpr uint64_t kSizes =
      uint64_t{option::kSize} << 32 | uint64_t{option::kCode} << 16 | (option::kSize - option::kData);
  if (!has_bits<uint16_t>(message + header::kFlags, header::kResponse, 0) ||
      !has_bits<uint64_t>(message + header::kQuestions, UINT64_MAX, kCounts) ||
      !has_bits<uint32_t>(record, 0xFFFF'FF00, opt::kTypeNumber << 8) ||
      !has_bits<uint64_t>(record + opt::kDataLength - 2, 0xFFFF'FFFF'FFFF, kSizes)) {
    return false;
  }

  // Field by field: a copy as a whole would have to wait for the narrow stores before it.
  query.frame = &frame;
  query.datagram.ip.header = ip.header;
  query.datagram.ip.length = ip.length;
  query.datagram.ip.header_length = ip.header_length;
  query.datagram.ip.v6 = kV6;
  query.datagram.udp = datagram.udp;
  query.message.data = data + kMessageAt;
  query.message.length = length - kMessageAt;
  query.message.question_end = query.message.opt = record - message;
  query.message.has_opt = query.message.has_option = true;
  return true;
}

}  // namespace passgate::piskes::dns
