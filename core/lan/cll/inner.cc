#include "core/lan/cll/inner.hh"

#include "core/net/udp.hh"
#include "core/net/upper_layer.hh"

namespace passgate::cll {
namespace {

namespace nd {
constexpr uint8_t kRouterSolicitation = 133, kRouterAdvertisement = 134, kSolicitation = 135,
                  kAdvertisement = 136, kRedirect = 137;
constexpr size_t kOptionsAt[] = {8, 16, 24, 24, 40};  // by type, in that order
constexpr size_t kTarget = 8;
constexpr uint8_t kSourceLinkAddress = 1, kTargetLinkAddress = 2;
}  // namespace nd

bool is_unspecified(const Address& address) { return address.high == 0 && address.low == 0; }

// Whether the packet holds all that the rules read of it.
bool is_legible(const UpperLayer& transport) {
  bool first_fragment = transport.fragment && !transport.later_fragment;
  return transport.reached && !(first_fragment && transport.size < udp::kSize);
}

bool is_dhcp(const UpperLayer& transport, bool v6) {
  if (transport.protocol != protocol::kUdp || transport.size < udp::kSize) return false;
  // Clients that read raw sockets may overlook the offset, and take a later fragment for a whole datagram.
  if (transport.later_fragment && load16(transport.data + 4) != transport.size) return false;
  uint16_t port = load16(transport.data + 2);
  return v6 ? port == 546 || port == 547 : port == 67 || port == 68;
}

bool is_discovery(const UpperLayer& transport) {
  return transport.protocol == protocol::kIcmpv6 && !transport.later_fragment && transport.size > 0 &&
         transport.data[0] >= nd::kRouterSolicitation && transport.data[0] <= nd::kRedirect;
}

// Neighbour discovery is IPv6's ARP, and being a router is no licence to poison it.
Reason check_discovery(const UpperLayer& message, const Address& source, const Identity& sender) {
  uint8_t type = message.data[0];
  size_t at = nd::kOptionsAt[type - nd::kRouterSolicitation];
  if (message.fragment || message.size < at) return Reason::cll_malformed;
  if ((type == nd::kRouterAdvertisement || type == nd::kRedirect) && !sender.router)
    return Reason::cll_not_router;

  bool probe = is_unspecified(source);
  if (!probe && !sender.owns(source)) return Reason::cll_foreign_source;
  bool claims_target = type == nd::kAdvertisement || (type == nd::kSolicitation && probe);
  if (claims_target && !sender.owns(Address::load(message.data + nd::kTarget, true))) {
    return Reason::cll_foreign_source;
  }
  while (at < message.size) {
    const uint8_t* option = message.data + at;
    size_t size = message.size - at < 2 ? 0 : option[1] * size_t{8};
    if (size == 0 || size > message.size - at) return Reason::cll_malformed;
    bool names_mac = option[0] == nd::kSourceLinkAddress || option[0] == nd::kTargetLinkAddress;
    if (names_mac && ethernet_number(option + 2) != sender.mac) return Reason::cll_foreign_source;
    at += size;
  }
  return Reason::sound;
}

bool may_send(const Identity& sender, const IpPacket& ip) {
  Address source = ip.source();
  if (sender.owns(source)) return true;
  if (!ip.v6) return sender.router;
  if (is_unspecified(source)) return ip.header[ipv6::kDestination] == 0xFF;
  return sender.router && !source.link_local();
}

Reason check_ip(const Frame& frame, bool v6, const Identity* sender, bool refuse_dhcp) {
  IpPacket ip{};
  size_t size = frame.length - kEthernetHeaderSize;
  if (parse_ip_header(frame.data + kEthernetHeaderSize, size, v6, ip) != Reason::sound || ip.length > size) {
    return Reason::cll_malformed;
  }
  UpperLayer transport = find_upper_layer(ip);
  if (!is_legible(transport)) return Reason::cll_malformed;
  if (refuse_dhcp && is_dhcp(transport, v6)) return Reason::cll_dhcp_outside;
  if (!sender) return Reason::sound;
  if (!may_send(*sender, ip)) return Reason::cll_foreign_source;
  return v6 && is_discovery(transport) ? check_discovery(transport, ip.source(), *sender) : Reason::sound;
}

Reason check_arp(const Frame& frame, const Identity* sender) {
  if (frame.length < arp::kSize || array_at<arp::kForIpv4.size()>(frame.data + kBodyAt) != arp::kForIpv4) {
    return Reason::cll_malformed;
  }
  if (!sender) return Reason::sound;
  Ipv4 claimed = load32(frame.data + arp::kSender);
  bool probe = claimed == 0 && load16(frame.data + arp::kOperation) == arp::kRequest;
  bool honest =
      ethernet_number(frame.data + arp::kSenderMac) == sender->mac && (probe || claimed == sender->ipv4);
  return honest ? Reason::sound : Reason::cll_foreign_source;
}

}  // namespace

bool Identity::owns(const Address& address) const {
  if (!address.v6) return ipv4_of(address) == ipv4;
  return address == Address{uint64_t{0xFE80} << 48, interface_id_of(mac), true} ||
         (address == ipv6 && !is_unspecified(ipv6));
}

Reason check_inner(const Frame& frame, const Identity* sender, const Defences& defences) {
  if (frame.length < kShortestInner) return Reason::cll_malformed;
  if (!defences.addresses) sender = nullptr;
  switch (type_of(frame.data)) {
    case ether_type::kIpv4:
      return check_ip(frame, false, sender, defences.dhcp);
    case ether_type::kIpv6:
      return check_ip(frame, true, sender, defences.dhcp);
    case kArpType:
      return check_arp(frame, sender);
    default:  // Linux would look through a priority tag, and find a packet that no rule has seen.
      return Reason::cll_other_type;
  }
}

Bytes arp_reply(Ipv4 address, Mac owner, Ipv4 asker, Mac asker_mac) {
  Bytes frame(arp::kSize);
  store_mac(frame.data(), asker_mac);
  store_mac(&frame[kSourceAt], owner);
  store_raw(&frame[kBodyAt], arp::kForIpv4);
  store16(&frame[arp::kOperation], arp::kReply);
  store_mac(&frame[arp::kSenderMac], owner);
  store32(&frame[arp::kSender], address);
  store_mac(&frame[arp::kTargetMac], asker_mac);
  store32(&frame[arp::kTarget], asker);
  return frame;
}

}  // namespace passgate::cll
