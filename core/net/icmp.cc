#include "core/net/icmp.hh"

namespace passgate {
namespace {

constexpr uint8_t kTtl = 64;
constexpr size_t kChecksum = 2;

constexpr uint8_t icmp_protocol(bool v6) { return v6 ? protocol::kIcmpv6 : protocol::kIcmp; }
constexpr size_t max_error_length(bool v6) { return v6 ? 1280 : 576; }

}  // namespace

bool IcmpError::matches(uint8_t protocol, const uint8_t* message, size_t length, bool v6) {
  if (protocol != icmp_protocol(v6) || length < kHeaderSize) return false;
  uint8_t type = message[0];
  return v6 ? type >= 1 && type <= 4 : type == 3 || type == 11 || type == 12;
}

size_t IcmpError::padded_quote_length() const {
  if (!v6) return header[5] * 4;
  return header[0] == 1 || header[0] == 3 ? header[4] * 8 : 0;
}

void IcmpError::set_mtu(int64_t mtu) const {
  mtu = std::max<int64_t>(mtu, min_mtu(v6));
  if (v6) {
    store32(header + 4, mtu);
  } else {
    store16(header + 6, mtu);
  }
}

uint64_t IcmpError::sum(const IpPacket& ip) const {
  uint64_t pseudo_header = v6 ? add_words(ip.header + ipv6::kSource, 32, length + protocol::kIcmpv6) : 0;
  return add_words(header, length, pseudo_header);
}

void IcmpError::update_checksum(const IpPacket& ip) const {
  store16(header + kChecksum, 0);
  store16(header + kChecksum, checksum_of(sum(ip)));
}

std::vector<uint8_t> make_too_big(const Frame& frame, const IpPacket& ip, const Address& from, int64_t mtu) {
  size_t link_length = ip.header - frame.data;
  size_t headers = fixed_header_size(ip.v6) + IcmpError::kHeaderSize;
  size_t quoted = std::min<size_t>(ip.length, max_error_length(ip.v6) - headers);

  std::vector<uint8_t> bytes(link_length + headers + quoted);
  std::memcpy(bytes.data(), frame.data, link_length);
  swap_ethernet_addresses(bytes.data());
  IpPacket reply = write_ip_header(bytes.data() + link_length, headers + quoted, icmp_protocol(ip.v6), kTtl,
                                   from, ip.source());
  reply.update_checksum();

  IcmpError error{reply.payload(), reply.payload_length(), ip.v6};
  store16(error.header, ip.v6 ? 0x0200 : 0x0304);
  error.set_mtu(mtu);
  std::memcpy(error.quote(), ip.header, quoted);
  error.update_checksum(reply);
  return bytes;
}

std::vector<uint8_t> answer_too_big(const Frame& frame, const IpPacket& ip, const std::vector<Address>& local,
                                    int64_t mtu) {
  auto from = std::find_if(local.begin(), local.end(), [&](const Address& ours) { return ours.v6 == ip.v6; });
  if (from == local.end() || ip.is_fragment()) return {};
  if (IcmpError::matches(ip.protocol(), ip.payload(), ip.payload_length(), ip.v6)) return {};
  return make_too_big(frame, ip, *from, mtu);
}

}  // namespace passgate
