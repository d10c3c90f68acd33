// ICMP and ICMPv6 errors.
#pragma once

#include <vector>

#include "core/net/ip.hh"

namespace passgate {

inline constexpr uint32_t min_mtu(bool v6) { return v6 ? 1280 : 68; }

// A view of an error message of either family, from its type to the end of the IP packet.
struct IcmpError {
  static constexpr size_t kHeaderSize = 8;

  uint8_t* header;
  size_t length;
  bool v6;

  static bool matches(uint8_t protocol, const uint8_t* message, size_t length, bool v6);

  uint8_t* quote() const { return header + kHeaderSize; }
  // The length of the quote where extensions follow it (RFC 4884), or zero.
  size_t padded_quote_length() const;

  bool reports_mtu() const { return v6 ? header[0] == 2 : header[0] == 3 && header[1] == 4; }
  uint32_t mtu() const { return v6 ? load32(header + 4) : load16(header + 6); }
  void set_mtu(int64_t mtu) const;  // to no less than the family's minimum
  void lower_mtu(uint32_t by) const { set_mtu(int64_t{mtu()} - by); }

  bool checksum_is_right(const IpPacket& ip) const { return checksum_of(sum(ip)) == 0; }
  void update_checksum(const IpPacket& ip) const;

 private:
  uint64_t sum(const IpPacket& ip) const;
};

// The frame that tells the sender of `ip`, which lies in `frame`, about a smaller MTU.
std::vector<uint8_t> make_too_big(const Frame& frame, const IpPacket& ip, const Address& from, int64_t mtu);

// The same, from the first of `local` in the packet's family. Empty without one, and for a packet that must
// not be answered.
std::vector<uint8_t> answer_too_big(const Frame& frame, const IpPacket& ip, const std::vector<Address>& local,
                                    int64_t mtu);

}  // namespace passgate
