// A short cut for the usual query. It has no tag, IP option or padding, one question, and one record: OPT,
// with our option alone. So every field lies at a fixed distance from an end of the frame, and nothing waits
// for the name.
#pragma once

#include "core/net/pattern.hh"
#include "core/piskes/dns_parser.hh"

namespace passgate::piskes::dns {

template <bool kV6>
class UsualParser {
 public:
  explicit UsualParser(const Settings& settings)
      : port_(settings.port), servers_(settings.servers ? &*settings.servers : nullptr) {}

  // If this returns true, `parse_query` would have returned `sound` and the same `query`.
  bool parse(Frame& frame, Query& query) const {
    uint8_t* data = frame.data;
    uint32_t length = frame.length;
    if (length < kNameAt + kTailSize || length >= kNameAt + kMaxNameSize + kTailSize) return false;
    if (load16(data + 2 * kEthernetAddressSize) != (kV6 ? ether_type::kIpv6 : ether_type::kIpv4))
      return false;
    const uint8_t* tail = data + length - kTailSize;
    if (!Match().add(kEnvelope, data).add(kHeader, data).add(kTail, tail).holds()) return false;
    if (!labels_fill(data + kNameAt, tail)) return false;

    uint32_t size = length - kMessageAt;
    uint16_t record = size - kRecordSize;
    const Query usual{&frame, {data + kMessageAt, size, record, record, true, true}, kV6};
    if (!is_sound(usual.datagram())) return false;
    query = usual;
    return true;
  }

 private:
  static constexpr size_t kIpAt = kEthernetHeaderSize, kUdpAt = kIpAt + fixed_header_size(kV6),
                          kMessageAt = kUdpAt + udp::kSize, kNameAt = kMessageAt + header::kSize;
  // The tail is the zero that ends the name, the question's type and class, and the record.
  static constexpr size_t kRecordAt = 5, kOptionAt = kRecordAt + opt::kSize,
                          kRecordSize = opt::kSize + option::kSize, kTailSize = kRecordAt + kRecordSize;

  static constexpr Pattern kEthernet = Pattern(0)
                                           .with<uint8_t>(0, 0, kEthernetGroupBit)
                                           .with<uint8_t>(kEthernetAddressSize, 0, kEthernetGroupBit);
  static constexpr Pattern kEnvelope =
      kV6 ? kEthernet.with<uint8_t>(kIpAt, 0x60, 0xF0).with<uint8_t>(kIpAt + ipv6::kProtocol, protocol::kUdp)
          : kEthernet.with<uint8_t>(kIpAt, 0x45)
                .with<uint16_t>(kIpAt + ipv4::kFragment, 0, ipv4::kMoreFragments | ipv4::kOffsetMask)
                .with<uint8_t>(kIpAt + ipv4::kProtocol, protocol::kUdp);
  static constexpr Pattern kHeader = Pattern(kNameAt - Pattern::kSize)
                                         .with<uint16_t>(kMessageAt + header::kFlags, 0, header::kResponse)
                                         .with<uint16_t>(kMessageAt + header::kQuestions, 1)
                                         .with<uint16_t>(kMessageAt + header::kAnswers, 0)
                                         .with<uint16_t>(kMessageAt + header::kAuthorities, 0)
                                         .with<uint16_t>(kMessageAt + header::kAdditionals, 1);
  static constexpr Pattern kTail =
      Pattern(0)
          .with<uint8_t>(0, 0)
          .with<uint8_t>(kRecordAt, 0)
          .with<uint16_t>(kRecordAt + opt::kType, opt::kTypeNumber)
          .with<uint16_t>(kRecordAt + opt::kDataLength, option::kSize)
          .with<uint16_t>(kOptionAt, option::kCode)
          .with<uint16_t>(kOptionAt + option::kDataLength, option::kSize - option::kData);

  static bool labels_fill(const uint8_t* at, const uint8_t* end) {
    while (at < end) {
      size_t size = *at;
      if (size - 1 >= kMaxLabelSize) return false;
      at += 1 + size;
    }
    return at == end;
  }

  // What the patterns cannot tell. The destination port and UDP's length are read as one number.
  bool is_sound(const Datagram& datagram) const {
    const IpPacket& ip = datagram.ip;
    uint32_t udp_length = ip.payload_length();
    uint16_t stated = load16(ip.header + (kV6 ? ipv6::kLength : ipv4::kLength));
    return stated == uint16_t(kV6 ? udp_length : ip.length) &&
           load32(datagram.udp + udp::kDestinationPort) == (port_ << 16) + udp_length &&
           ip.checksum_is_right() && is_unicast(datagram) &&
           (!servers_ || servers_->contains(ip.destination()));
  }

  uint32_t port_;
  const PrefixSet* servers_;
};

}  // namespace passgate::piskes::dns
