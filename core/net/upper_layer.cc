#include "core/net/upper_layer.hh"

namespace passgate {
namespace {

constexpr size_t kLeastExtensionSize = 8;

size_t extension_size(uint8_t type, const uint8_t* header) {
  if (type == protocol::kFragment) return ipv6::kFragmentHeaderSize;
  return type == protocol::kAuthentication ? (header[1] + 2) * size_t{4} : ipv6::extension_size(header);
}

}  // namespace

UpperLayer find_upper_layer(const IpPacket& ip, Ipv4Ipsec ipsec) {
  auto is_extension = [&](uint8_t type) {
    return ip.v6 ? is_ipv6_extension(type) : ipsec == Ipv4Ipsec::enter && type == protocol::kAuthentication;
  };
  uint8_t next = ip.protocol();
  size_t at = ip.header_length;
  bool fragment = ip.is_v4_fragment(), later = ip.is_later_v4_fragment();
  while (!later && is_extension(next)) {
    const UpperLayer hidden{std::nullopt, ip.end(), 0, fragment, false, false};
    if (at + kLeastExtensionSize > ip.length) return hidden;
    const uint8_t* header = ip.header + at;
    if (next == protocol::kFragment) {
      later = load16(header + 2) >> 3;
      if (fragment && later) return hidden;
      fragment = true;
    }
    at += extension_size(next, header);
    next = header[0];
  }
  size_t start = std::min<size_t>(at, ip.length);
  return {next, ip.header + start, ip.length - start, fragment, later, at <= ip.length};
}

}  // namespace passgate
