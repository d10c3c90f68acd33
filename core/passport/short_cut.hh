// `inspect` for the usual stamped packet, in a third of the instructions.
//
// Usual is: no VLAN tag, no options, no tunnel, no full-payload MAC, at least 8 bytes of payload, addresses
// that their first byte shows to be routable, and a MAC for us. All its fields are then at fixed places. For
// anything else this returns false, and it judges nothing: the rules are in inspection.cc, and a test holds
// it to them.
#pragma once

#include <array>

#include "core/passport/inspection.hh"

namespace passgate::passport {

inline constexpr auto kSurelyRoutable = [] {
  std::array<std::array<bool, 256>, 2> first_bytes{};
  for (unsigned byte = 1; byte < 256; byte++) {
    first_bytes[0][byte] = byte != 127 && byte != 169 && byte < 224;
    first_bytes[1][byte] = byte < 0xFE;
  }
  return first_bytes;
}();

template <bool kV6>
bool inspect_usual_ip(const View& view, const ExternalPort& port, Frame& frame, Check& check) {
  constexpr size_t kHeader = fixed_header_size(kV6);
  constexpr size_t kSource = kV6 ? ipv6::kSource : ipv4::kSource;
  constexpr size_t kDestination = kV6 ? ipv6::kDestination : ipv4::kDestination;
  if (frame.length < kEthernetHeaderSize + kHeader + Shim::size(0, 0)) return false;
  uint8_t* at = frame.data + kEthernetHeaderSize;
  const IpPacket ip{at, kV6 ? load16(at + ipv6::kLength) + uint32_t{kHeader} : load16(at + ipv4::kLength),
                    kHeader, kV6};
  uint8_t protocol = view.settings.protocol;
  if (ip.protocol() != protocol || ip.length > frame.length - kEthernetHeaderSize) return false;
  if (kV6 ? at[0] >> 4 != 6 : at[0] != 0x45 || ip.is_v4_fragment() || !ip.checksum_is_right()) return false;
  if (!kSurelyRoutable[kV6][at[kSource]] || !kSurelyRoutable[kV6][at[kDestination]]) return false;
  bool at_destination = view.routes.ours(ip.destination());

  uint8_t* shim = at + kHeader;
  uint64_t head = load64(shim);
  uint8_t flags = shim[0];
  size_t slots = shim[1], index = shim[2];
  if ((flags & (Shim::kVersionMask | Shim::kTunnel | Shim::kFullPayload)) != Shim::kVersion) return false;
  if (slots > Shim::kMaxSlots || shim[3] == protocol || (kV6 && shim[3] == protocol::kHopByHop)) return false;
  size_t size = Shim::size(flags, slots);
  if (ip.length < kHeader + size + 8) return false;

  MacField field{shim + Shim::mac_offset(flags), Shim::kDestinationMacSize};
  Asn previous = kNoAs;
  if (at_destination) {
    if (index > slots) return false;
  } else {
    if (index >= slots || flags & Shim::kDemoted) return false;
    field = {field.bytes + field.size + index * Shim::slot_size(slots), Shim::slot_size(slots)};
    previous = port.previous_as(frame);
  }
  uint64_t parity = field.parity();
  uint64_t role =
      (kV6 ? 0x60 : 0x40) | (at_destination ? MacInput::kDestinationRole : MacInput::kTransitRole) | parity;

  // The shim's first word, without flag D and the index, and with the role behind the protocol.
  uint8_t* to = check.message;
  store64(to, (head & 0xDFFF'0000'FFFF'FFFF) | uint64_t{shim[3]} << 40 | role << 32);
  store_raw(to + 8, flags & Shim::kSequence ? load_raw<uint32_t>(shim + Shim::kSequenceOffset) : 0);
  store32(to + 12, previous);
  if (kV6) {
    std::memcpy(to + 16, at + kSource, 32);
    std::memcpy(to + 48, shim + size, 8);
    store64(to + 56, (ip.length - size - kHeader) << 48);
  } else {
    std::memcpy(to + 16, at + kSource, 8);
    store16(to + 24, ip.length - size);
    std::memcpy(to + 26, at + ipv4::kId, 4);
    store16(to + 30, kHeader << 8);
    std::memcpy(to + 32, shim + size, 8);
    std::memset(to + 40, 0, 8);
  }
  check.tail_length = 0;
  check.blocks = kV6 ? 4 : 3;
  check.frame = &frame;
  check.ip = ip;
  check.shape = Shape::has_mac;
  check.at_destination = at_destination;
  check.field = field;
  check.previous = previous;
  check.flags = flags;
  check.parity = parity;
  return true;
}

inline bool inspect_usual(const View& view, const ExternalPort& port, Frame& frame, Check& check) {
  if (frame.length < kEthernetHeaderSize) return false;
  uint16_t type = load16(frame.data + 2 * kEthernetAddressSize);
  if (type == ether_type::kIpv4) return inspect_usual_ip<false>(view, port, frame, check);
  return type == ether_type::kIpv6 && inspect_usual_ip<true>(view, port, frame, check);
}

}  // namespace passgate::passport
