#include "core/piskes/hosts/transport.hh"

#include "core/net/tcp.hh"

namespace passgate::piskes {

Transport Transport::of_quoted(const IpPacket& ip, const uint8_t* end) {
  Transport quoted = of(ip);
  quoted.length = std::min<size_t>(quoted.length, end - quoted.data);
  if (ip.is_later_v4_fragment()) quoted.protocol = protocol::kNone;
  return quoted;
}

Transport Transport::past_fragment_header() const {
  if (!v6 || protocol != protocol::kFragment || length < ipv6::kFragmentHeaderSize) return *this;
  return after(ipv6::kFragmentHeaderSize, load16(data + 2) & 0xFFF8 ? protocol::kNone : data[0]);
}

Ports Transport::own_ports() const {
  if (length < 8) return {};
  if (protocol == protocol::kTcp || protocol == protocol::kUdp) return {data, data + 2};
  if (is_icmp() && data[0] == (v6 ? 128 : 8)) return {data + 4, nullptr};
  if (is_icmp() && data[0] == (v6 ? 129 : 0)) return {nullptr, data + 4};
  return {};
}

Ports Transport::flow_ports() const {
  if (!is_error()) return own_ports();
  IpPacket quoted{};
  const uint8_t* end = end_of_quote(error());
  if (!parse_quote(error().quote(), end, v6, quoted)) return {};
  Ports ports = of_quoted(quoted, end).past_fragment_header().own_ports();
  return {ports.destination, ports.source};
}

uint8_t* Transport::checksum() const {
  size_t at = protocol == protocol::kTcp ? 16 : protocol == protocol::kUdp ? 6 : is_icmp() ? 2 : length;
  return at + 2 <= length ? data + at : nullptr;
}

bool Transport::well_formed() const {
  if (protocol == protocol::kTcp) return length >= tcp::kHeaderSize;
  if (protocol == protocol::kUdp) return length >= udp::kSize && load16(data + 4) == length;
  return !is_icmp() || length >= IcmpError::kHeaderSize;
}

uint64_t Transport::sum(const IpPacket& ip) const {
  if (protocol == protocol::kIcmp) return add_words(data, length);
  const uint8_t* addresses = ip.header + (v6 ? ipv6::kSource : ipv4::kSource);
  return add_words(data, length, add_words(addresses, v6 ? 32 : 8, length + protocol));
}

bool Transport::checksum_is_right(const IpPacket& ip) const {
  return !checksum() || (protocol == protocol::kUdp && load16(checksum()) == 0) || checksum_of(sum(ip)) == 0;
}

void Transport::update_checksum(const IpPacket& ip) const {
  uint8_t* field = checksum();
  if (!field) return;
  store16(field, 0);
  uint16_t value = checksum_of(sum(ip));
  store16(field, value == 0 && protocol == protocol::kUdp ? 0xFFFF : value);
}

}  // namespace passgate::piskes
