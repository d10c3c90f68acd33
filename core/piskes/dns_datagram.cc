#include "core/piskes/dns_datagram.hh"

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

// Later fragments can go free: a receiver has no use for them without the first.
Shape Datagram::locate_unusual() {
  if (!ip.v6 && load16(ip.header + ipv4::kFragment) & ipv4::kOffsetMask) return Shape::none;
  bool fragment = ip.is_v4_fragment();
  uint8_t next = ip.protocol();
  size_t at = ip.header_length;
  while (ip.v6 && ipv6::is_extension(next) && at + ipv6::kLeastExtensionSize <= ip.length) {
    const uint8_t* header = ip.header + at;
    if (next == protocol::kFragment) {
      // Behind a first fragment's header, a second one that claims an offset could hide anything.
      if (load16(header + 2) >> 3) return fragment ? Shape::hidden : Shape::none;
      fragment = true;
    }
    at += ipv6::extension_size(next, header);
    next = header[0];
  }
  if (next != udp::kProtocol && !(ip.v6 && ipv6::is_extension(next))) return Shape::none;
  if (at + udp::kSize > ip.length) return fragment ? Shape::hidden : Shape::cut;
  udp = ip.header + at;
  return fragment ? Shape::first_fragment : Shape::options;
}

void Datagram::write_header(uint8_t* at, const Address& source, const Address& destination) {
  ip = write_ip_header(at, fixed_header_size(ip.v6), udp::kProtocol, kTtl, source, destination);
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
      sum_in_wire_order(addresses, ip.end() - addresses) + htobe16(udp::kProtocol) + htobe16(udp_length);
  uint16_t checksum = checksum_of(sum);
  if (!ip.v6) store_raw(ip.header + ipv4::kChecksum, checksum_of(ip.header_sum()));
  store_raw<uint16_t>(udp + udp::kChecksum, checksum ? checksum : 0xFFFF);
}

}  // namespace passgate::piskes::dns
