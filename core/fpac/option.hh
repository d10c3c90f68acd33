// The FPAC option in IPv4 and IPv6 headers: its layout, and how it is found, added and removed.
// docs/fpac.md is the specification.
#pragma once

#include "core/net/ip.hh"

namespace passgate::fpac {

struct Code {
  static constexpr uint8_t kType = 0x1E;  // for experiments (RFC 4727); skipped where it is unknown
  static constexpr size_t kAesSize = 24;
  static constexpr size_t kBlowfishSize = 16;

  // Bytes 2 and 3
  static constexpr uint16_t kVersionMask = 0xC000;
  static constexpr uint16_t kVersion = 0x4000;
  static constexpr uint16_t kEpoch = 0x2000;
  static constexpr uint16_t kMaxNumber = 0x1FFF;

  uint8_t* bytes;
  size_t size;

  explicit operator bool() const { return bytes != nullptr; }
  // Of any whole option
  bool is_code() const {
    return bytes[0] == kType && (size == kAesSize || size == kBlowfishSize) &&
           (load16(label()) & kVersionMask) == kVersion;
  }
  uint8_t* label() const { return bytes + 2; }
  unsigned epoch() const { return (load16(label()) & kEpoch) != 0; }
  uint16_t number() const { return load16(label()) & kMaxNumber; }
  uint8_t* nonce() const { return bytes + 4; }
  uint8_t* block() const { return bytes + 8; }
};

inline constexpr size_t kHopByHopStart = ipv6::kHeaderSize + 2;  // of its options
// A hop-by-hop header that is added for a code holds this much besides.
inline constexpr size_t kHopByHopOverhead = 8;
inline constexpr uint8_t kPadding[] = {1, 4, 0, 0, 0, 0};  // the PadN that ends it
inline constexpr size_t kMaxOverhead = Code::kAesSize + kHopByHopOverhead;

// What a code of this size adds to a header without options.
inline constexpr size_t bare_overhead(size_t size, bool v6) { return size + (v6 ? kHopByHopOverhead : 0); }

Code search_options(const IpPacket& ip);
inline Code find_code(const IpPacket& ip) {
  size_t start = ip.v6 ? kHopByHopStart : ipv4::kHeaderSize;
  if (ip.header_length < start + Code::kBlowfishSize) return {};
  // A stamper leaves it first unless an IPv6 packet had options already.
  Code first{ip.header + start, ip.header[start + 1] + size_t{ip.v6 ? 2U : 0U}};
  return start + first.size <= ip.header_length && first.is_code() ? first : search_options(ip);
}

// What a code of this size would add to the packet, or zero if its header has no room.
size_t overhead_of_adding(const IpPacket& ip, size_t size);
// Adds the option, with its type and length. Its other bytes and the IPv4 checksum are left to the caller.
Code add_code(Frame& frame, IpPacket& ip, size_t size);
// Gives `outer`, a header without options that has bare_overhead() spare bytes behind it, a copy of `code`.
void copy_code(const Code& code, IpPacket& outer);

// Whether an IPv6 packet's hop-by-hop header is exactly what a stamper adds.
bool is_alone(const Code& code, const IpPacket& ip);
inline size_t overhead_of(const Code& code, const IpPacket& ip) {
  return bare_overhead(code.size, ip.v6 && is_alone(code, ip));
}
void remove_code(Frame& frame, IpPacket& ip, const Code& code);

}  // namespace passgate::fpac
