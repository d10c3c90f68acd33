#include "core/piskes/dns_datagram.hh"

#include "core/net/upper_layer.hh"

namespace passgate::piskes::dns {
namespace {

constexpr uint8_t kTtl = 64;

// As add_words, but the words keep their bytes' order, which spares a swap for each. So does the checksum.
uint64_t sum_in_wire_order(const uint8_t* data, size_t size) {
  uint64_t sum = 0;
  for (; size >= 4; data += 4, size -= 4) sum += load_raw<uint32_t>(data);
  if (size & 2) sum += load_raw<uint16_t>(data);
  return size & 1 ? sum + htobe16(data[size - 1] << 8) : sum;
}

}  // namespace

Shape Datagram::locate_unusual() {
  UpperLayer upper = find_upper_layer(ip);
  if (!upper.may_be(protocol::kUdp)) return Shape::none;
  if (upper.size < udp::kSize) return upper.fragment ? Shape::hidden : Shape::cut;
  udp = upper.data;
  return upper.fragment ? Shape::first_fragment : Shape::options;
}

void Datagram::write_header(uint8_t* at, const Address& source, const Address& destination) {
  ip = write_ip_header(at, fixed_header_size(ip.v6), protocol::kUdp, kTtl, source, destination);
  if (!ip.v6) ip.set_may_fragment(false);
}

void Datagram::turn_round(Frame& frame) {
  swap_ethernet_addresses(frame.data);
  write_header(ip.header, ip.destination(), ip.source());
  std::swap_ranges(udp + udp::kSourcePort, udp + udp::kDestinationPort, udp + udp::kDestinationPort);
}

void Datagram::make_plain(Frame& frame) {
  Address source = ip.source(), destination = ip.destination();
  uint8_t* header = udp - fixed_header_size(ip.v6);
  frame.remove(ip.header, header - ip.header);
  write_header(header, source, destination);
}

void Datagram::write_checksums() const {
  uint16_t udp_length = ip.end() - udp;
  // In a plain datagram the UDP header follows the addresses directly.
  const uint8_t* addresses = ip.header + (ip.v6 ? ipv6::kSource : ipv4::kSource);
  uint64_t sum =
      sum_in_wire_order(addresses, ip.end() - addresses) + htobe16(protocol::kUdp) + htobe16(udp_length);
  uint16_t checksum = checksum_of(sum);
  if (!ip.v6) store_raw(ip.header + ipv4::kChecksum, checksum_of(ip.header_sum()));
  store_raw<uint16_t>(udp + udp::kChecksum, checksum ? checksum : 0xFFFF);
}

}  // namespace passgate::piskes::dns
