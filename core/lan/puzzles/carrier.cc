#include "core/lan/puzzles/carrier.hh"

#include "core/net/udp.hh"
#include "core/net/upper_layer.hh"

namespace passgate::puzzles {
namespace {

constexpr uint8_t kTtl = 64;

Endpoint endpoint(const Address& address, const uint8_t* port) {
  Endpoint end;
  size_t size = address.bits() / 8;
  end.bytes[0] = size + 2;
  address.store(&end.bytes[1]);
  std::copy_n(port, 2, &end.bytes[1 + size]);
  return end;
}

// Over the datagram, with its checksum, and the pseudo-header.
uint64_t udp_sum(const IpPacket& ip, const uint8_t* udp) {
  size_t length = load16(udp + udp::kLength);
  uint64_t sum =
      add_words(ip.header + (ip.v6 ? ipv6::kSource : ipv4::kSource), ip.v6 ? 32 : 8, protocol::kUdp + length);
  return add_words(udp, length, sum);
}

// Sets the lengths and checksums of a packet that ends with its datagram. The UDP checksum is off by `error`.
void finish(IpPacket ip, uint8_t* udp, size_t message_size, std::optional<uint16_t> error) {
  ip.set_length(udp - ip.header + udp::kSize + message_size);
  ip.update_checksum();
  store16(udp + udp::kLength, udp::kSize + message_size);
  store16(udp + udp::kChecksum, 0);
  if (!error) return;
  uint16_t checksum = checksum_of(udp_sum(ip, udp) + *error);
  store16(udp + udp::kChecksum, checksum ? checksum : 0xFFFF);
}

template <typename T>
bool holds(const std::vector<T>& list, const T& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

}  // namespace

Reason Carrier::open(const Service& service, const Frame& frame, bool to_service) {
  *this = {};
  frame_ = frame.data;
  if (service.ports.empty()) {
    if (frame.length < kEthernetHeaderSize) return Reason::truncated;
    size_t skipped = to_service ? 0 : kEthernetHeaderSize;
    message_ = {frame.data + skipped, frame.length - skipped};
    return to_service || load16(frame.data + 12) == kAlertEtherType ? Reason::sound : Reason::puzzle_other;
  }

  Reason reason = parse_frame(frame, ip_);
  if (reason == Reason::not_ip) return Reason::puzzle_other;
  if (reason != Reason::sound && reason != Reason::unroutable) return reason;
  UpperLayer upper = find_upper_layer(ip_, Ipv4Ipsec::enter);
  if (!upper.may_be(protocol::kUdp)) return Reason::puzzle_other;
  if (upper.size < udp::kSize) return upper.fragment ? Reason::puzzle_fragment : Reason::truncated;
  uint8_t* udp = upper.data;

  if (!holds(service.ports, load16(udp + (to_service ? 2 : 0)))) return Reason::puzzle_other;
  if (!service.addresses.empty() &&
      !holds(service.addresses, to_service ? ip_.destination() : ip_.source())) {
    return Reason::puzzle_other;
  }
  if (upper.fragment) return Reason::puzzle_fragment;
  ptrdiff_t length = load16(udp + udp::kLength);
  if (length < ptrdiff_t{udp::kSize} || length > ip_.end() - udp) return Reason::puzzle_malformed;
  message_ = {udp + udp::kSize, length - udp::kSize};
  source_ = endpoint(ip_.source(), udp);
  destination_ = endpoint(ip_.destination(), udp + 2);
  return Reason::sound;
}

size_t Carrier::room(size_t mtu) const {
  return ip_.header ? mtu - std::min<size_t>(mtu, message_.data - ip_.header) : mtu + kEthernetHeaderSize;
}

Buffer Carrier::rebuild(size_t kept, View more) const {
  Buffer out(static_cast<const uint8_t*>(frame_), message_.data + kept);
  out.insert(out.end(), more.data, more.end());
  if (!ip_.header || (message_.data + kept == ip_.end() && more.size == 0)) return out;

  // A datagram that was damaged on its way stays so, and one without a checksum gets none.
  const uint8_t* udp = message_.data - udp::kSize;
  std::optional<uint16_t> error;
  if (load16(udp + udp::kChecksum)) error = checksum_of(udp_sum(ip_, udp));
  IpPacket ip = ip_;
  ip.header = out.data() + (ip_.header - frame_);
  finish(ip, out.data() + (udp - frame_), kept + more.size, error);
  return out;
}

Buffer Carrier::reply(View message, uint64_t ethernet) const {
  if (is_ethernet_group(frame_ + kEthernetAddressSize) ||
      (is_ethernet_group(frame_) && (ip_.header || !ethernet)))
    return {};
  size_t link = ip_.header ? ip_.header - frame_ : kEthernetHeaderSize;
  size_t headers = ip_.header ? fixed_header_size(ip_.v6) + udp::kSize : 0;
  Buffer out(frame_, frame_ + link);
  out.resize(link + headers);
  out.insert(out.end(), message.data, message.end());
  swap_ethernet_addresses(out.data());
  if (!ip_.header) {
    if (is_ethernet_group(frame_)) {
      store16(&out[6], ethernet >> 32);
      store32(&out[8], ethernet);
    }
    store16(&out[12], kAlertEtherType);
    return out;
  }

  IpPacket ip = write_ip_header(&out[link], headers, protocol::kUdp, kTtl, ip_.destination(), ip_.source());
  const uint8_t* ports = message_.data - udp::kSize;
  store16(ip.payload(), load16(ports + 2));
  store16(ip.payload() + 2, load16(ports));
  finish(ip, ip.payload(), message.size, 0);
  return out;
}

}  // namespace passgate::puzzles
