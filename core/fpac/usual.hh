// A shortcut through `parse_frame`, `find_code` and `HostPacket` for what a stamper makes of most packets: no
// VLAN tag, no option but an AES code, and no tunnel. Every offset is then a constant, and parsing takes a
// quarter of the instructions.
#pragma once

#include "core/fpac/host_packet.hh"

namespace passgate::fpac {

template <bool kV6>
class Usual {
 public:
  explicit Usual(const Frame& frame) : header_(frame.data + kAt), present_(frame.length) {}

  // The host's length if the packet is sound and usual, and else zero. It may still be unroutable.
  uint32_t host_length(uint8_t shim_protocol) const {
    if (present_ < kAt + kSize || !has_shape()) return 0;
    uint32_t length =
        kV6 ? load16(header_ + ipv6::kLength) + ipv6::kHeaderSize : load16(header_ + ipv4::kLength);
    if (length < kSize || length + kAt > present_) return 0;
    if (header_[kV6 ? ipv6::kHeaderSize : ipv4::kProtocol] == shim_protocol)
      return length_behind_shim(header_, length);
    return length - kOverhead;
  }

  Code code() const { return {header_ + kCodeAt, Code::kAesSize}; }
  Ends ends() const { return Ends::of(header_, kV6); }

 private:
  static constexpr size_t kAt = 2 * kEthernetAddressSize + 2;
  static constexpr size_t kOverhead = bare_overhead(Code::kAesSize, kV6);
  static constexpr size_t kSize = fixed_header_size(kV6) + kOverhead;
  static constexpr size_t kCodeAt = kV6 ? kHopByHopStart : ipv4::kHeaderSize;

  bool has_shape() const {
    constexpr uint32_t kOption = Code::kType << 24 | (Code::kAesSize - (kV6 ? 2 : 0)) << 16 | Code::kVersion;
    if (load16(header_ - 2) != (kV6 ? ether_type::kIpv6 : ether_type::kIpv4)) return false;
    if ((load32(header_ + kCodeAt) & (0xFFFF0000 | Code::kVersionMask)) != kOption) return false;
    if (!kV6) return header_[0] == (0x40 | kSize / 4) && checksum_is_right();
    return header_[0] >> 4 == 6 && header_[ipv6::kProtocol] == protocol::kHopByHop &&
           ipv6::extension_size(header_ + ipv6::kHeaderSize) == kOverhead &&
           std::memcmp(header_ + kCodeAt + Code::kAesSize, kPadding, sizeof kPadding) == 0;
  }

  // A ones' complement sum does not depend on the byte order, or on the width of the words.
  bool checksum_is_right() const {
    uint64_t sum = load_raw<uint32_t>(header_ + kSize - 4);
    uint64_t carries = 0;
    for (size_t at = 0; at + 8 < kSize; at += 8)
      carries += __builtin_add_overflow(sum, load_raw<uint64_t>(header_ + at), &sum);
    return ((sum >> 32) + (sum & UINT32_MAX) + carries) % 0xFFFF == 0;
  }

  __attribute__((noinline)) static uint32_t length_behind_shim(uint8_t* header, uint32_t length) {
    passport::Stamped packet{{header, length, kSize, kV6}, {}};
    if (!passport::parse_shim(packet) || packet.tunnelled()) return 0;
    return length - kOverhead - packet.shim().size();
  }

  uint8_t* header_;
  uint32_t present_;
};

}  // namespace passgate::fpac
