// The layouts of the link layer's frames, as docs/cll-format.md gives them. Offsets count from the frame's
// start.
#pragma once

#include <array>
#include <cstring>
#include <vector>

#include "core/net/ip.hh"

namespace passgate::cll {

using Bytes = std::vector<uint8_t>;
using Mac = uint64_t;
using Ipv4 = uint32_t;

inline constexpr uint16_t kEtherType = 0x88B5, kArpType = 0x0806;
inline constexpr uint8_t kVersion = 1;
inline constexpr Mac kBroadcast = 0xFFFF'FFFF'FFFF;

enum class Kind : uint8_t { none, request, reply, unicast, signed_frame, hello, dhcp };

inline constexpr size_t kSourceAt = 6, kBodyAt = 12, kVersionAt = 14, kKindAt = 15, kHeaderSize = 16;
inline constexpr size_t kCertificateSize = 148, kSignatureSize = 64, kMostCertificates = 2;
// With a shorter body, Ethernet's padding would become part of a unicast frame. A hello is just this long.
inline constexpr size_t kShortestInner = kBodyAt + 16;

namespace handshake {
inline constexpr size_t kFlags = 16, kCount = 17, kTarget = 18, kTime = 22, kNonce = 30, kKey = 46,
                        kCredential = 78;
inline constexpr uint8_t kWantsEncryption = 1;
}  // namespace handshake

namespace unicast {
inline constexpr size_t kSession = 16, kSequence = 20, kTag = 28, kBody = 44, kOverhead = kBody - kBodyAt;
}

namespace signed_frame {
inline constexpr size_t kCount = 16, kZero = 17, kLength = 18, kTime = 20, kSignature = 28, kCredential = 92,
                        kOverhead = kCredential - kBodyAt;
}

namespace arp {
inline constexpr size_t kOperation = 20, kSenderMac = 22, kSender = 28, kTargetMac = 32, kTarget = 38,
                        kSize = 42;
inline constexpr uint16_t kRequest = 1, kReply = 2;
inline constexpr std::array<uint8_t, 8> kForIpv4 = {0x08, 0x06, 0, 1,
                                                    0x08, 0,    6, 4};  // from the EtherType on
}  // namespace arp

inline Mac destination_of(const uint8_t* frame) { return ethernet_number(frame); }
inline Mac source_of(const uint8_t* frame) { return ethernet_number(frame + kSourceAt); }
inline uint16_t type_of(const uint8_t* frame) { return load16(frame + kBodyAt); }
inline bool is_group(Mac mac) { return mac >> 40 & 1; }

// The lower half of the IPv6 addresses that are made of a MAC: modified EUI-64.
inline uint64_t interface_id_of(Mac mac) {
  return ((mac >> 24) << 40 | 0xFF'FE00'0000 | (mac & 0xFF'FFFF)) ^ 0x0200'0000'0000'0000;
}

inline void store_mac(uint8_t* at, Mac mac) {
  store32(at, mac >> 16);
  store16(at + 4, mac);
}

// `none` for a frame of another protocol or version.
inline Kind kind_of(const Frame& frame) {
  bool ours =
      frame.length >= kHeaderSize && type_of(frame.data) == kEtherType && frame.data[kVersionAt] == kVersion;
  return ours ? Kind{frame.data[kKindAt]} : Kind::none;
}

inline void write_kind(uint8_t* frame, Kind kind) {
  store16(frame + kBodyAt, kEtherType);
  frame[kVersionAt] = kVersion;
  frame[kKindAt] = static_cast<uint8_t>(kind);
}

// A frame whose other bytes are zero.
inline Bytes blank_frame(Mac to, Mac from, Kind kind, size_t size) {
  Bytes frame(size);
  store_mac(frame.data(), to);
  store_mac(&frame[kSourceAt], from);
  write_kind(frame.data(), kind);
  return frame;
}

inline Bytes hello_frame(Mac to, Mac from) { return blank_frame(to, from, Kind::hello, kShortestInner); }

inline Bytes copy_of(const Frame& frame) { return {frame.data, frame.data + frame.length}; }

template <size_t kSize>
std::array<uint8_t, kSize> array_at(const uint8_t* at) {
  return load_raw<std::array<uint8_t, kSize>>(at);
}

}  // namespace passgate::cll
