// The Passport shim: its layout and limits, and views of it. docs/wire-format.md is the specification.
#pragma once

#include "core/net/ip.hh"

namespace passgate::passport {

struct Shim {
  // Byte 0
  static constexpr uint8_t kVersionMask = 0xC0;
  static constexpr uint8_t kVersion = 0x40;
  static constexpr uint8_t kDemoted = 0x20;
  static constexpr uint8_t kParity = 0x10;
  static constexpr uint8_t kSequence = 0x08;
  static constexpr uint8_t kTunnel = 0x04;
  static constexpr uint8_t kFullPayload = 0x02;
  static constexpr uint8_t kMayFragment = 0x01;

  static constexpr uint8_t kMaxSlots = 32;
  static constexpr uint8_t kFinished = 255;  // as the index
  static constexpr unsigned kCounterBits = 26;
  static constexpr unsigned kMaxStamper = 63;
  static constexpr size_t kNonceOffset = 4;
  static constexpr size_t kSequenceOffset = 8;
  static constexpr size_t kDestinationMacSize = 8;

  static constexpr size_t slot_size(size_t slots) { return slots == 1 ? 8 : 4; }
  static constexpr size_t mac_offset(uint8_t flags) { return flags & kSequence ? 12 : 8; }
  static constexpr size_t size(uint8_t flags, size_t slots) {
    return mac_offset(flags) + kDestinationMacSize + slots * slot_size(slots);
  }

  uint8_t* bytes;

  uint8_t& flags() const { return bytes[0]; }
  uint8_t& slot_count() const { return bytes[1]; }
  uint8_t& index() const { return bytes[2]; }
  uint8_t& next_protocol() const { return bytes[3]; }
  uint32_t nonce() const { return load32(bytes + kNonceOffset); }
  unsigned stamper() const { return nonce() >> kCounterBits; }
  uint32_t sequence() const { return has(kSequence) ? load32(bytes + kSequenceOffset) : 0; }

  bool has(uint8_t flag) const { return flags() & flag; }
  bool finished() const { return index() == kFinished; }
  // The first two bytes are ones that this version can read.
  bool understood() const { return (flags() & kVersionMask) == kVersion && slot_count() <= kMaxSlots; }

  size_t size() const { return size(flags(), slot_count()); }
  size_t slot_size() const { return slot_size(slot_count()); }
  uint8_t* destination_mac() const { return bytes + mac_offset(flags()); }
  uint8_t* slot(size_t number) const {
    return destination_mac() + kDestinationMacSize + number * slot_size();
  }
  uint8_t* end() const { return bytes + size(); }
};

inline constexpr uint8_t kDefaultProtocol = 253;

inline constexpr uint8_t tunnel_protocol(bool v6) { return v6 ? protocol::kIpv6 : protocol::kIpv4; }

// A packet with a well-formed shim.
struct Stamped {
  IpPacket outer;
  IpPacket inner;  // in tunnel mode only

  Shim shim() const { return {outer.payload()}; }
  bool tunnelled() const { return shim().has(Shim::kTunnel); }
};

// Checks the shim that `packet.outer` claims, and fills in the rest of `packet`.
inline bool parse_shim(Stamped& packet) {
  const IpPacket& outer = packet.outer;
  Shim shim = packet.shim();
  if (outer.is_v4_fragment() || outer.payload_length() < Shim::size(0, 0)) return false;
  if (!shim.understood() || outer.payload_length() < shim.size()) return false;
  if (shim.index() > shim.slot_count() && !shim.finished()) return false;
  if (shim.next_protocol() == outer.protocol()) return false;
  if (!packet.tunnelled()) return !outer.would_be_misread(shim.size(), shim.next_protocol());

  IpPacket& inner = packet.inner;
  size_t room = outer.end() - shim.end();
  return shim.next_protocol() == tunnel_protocol(outer.v6) &&
         parse_ip(shim.end(), room, outer.v6, inner) == Reason::sound && inner.length == room &&
         inner.source() == outer.source() && inner.protocol() != outer.protocol();
}

// Makes a shim-mode header what it was before stamping. The caller removes the shim's bytes.
inline void restore_header(IpPacket ip) {
  Shim shim{ip.payload()};
  ip.protocol() = shim.next_protocol();
  ip.set_length(ip.length - shim.size());
  if (!ip.v6 && shim.has(Shim::kMayFragment)) ip.set_may_fragment(true);
  ip.update_checksum();
}

}  // namespace passgate::passport
