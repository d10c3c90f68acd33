// Plain frames, to and from the listed hosts that have no CLL. Anyone can pose as one of those, so the rules
// here see to it that doing so gains nothing but that host's own address.
#include "core/lan/cll/link.hh"
#include "core/net/fragment.hh"

namespace passgate::cll {

bool Link::is_protected(Ipv4 address, uint64_t now) {
  return address == self_.ipv4 || peers_.owner_of(address, now);
}

// A certificate overrules the list, so a host that has been upgraded is safe before every list is mended.
const LegacyHost* Link::legacy_by_mac(Mac mac, uint64_t now) {
  for (const LegacyHost& host : settings_.legacy) {
    if (host.mac != mac) continue;
    const Peer* peer = peers_.find(mac);
    return (peer && peer->is_certified(now)) || is_protected(host.address, now) ? nullptr : &host;
  }
  return nullptr;
}

const LegacyHost* Link::legacy_by_address(Ipv4 address, uint64_t now) {
  for (const LegacyHost& host : settings_.legacy) {
    if (host.address == address) return legacy_by_mac(host.mac, now);
  }
  return nullptr;
}

// Whether packets from and for an address may travel by way of this host.
bool Link::stands_for(const LegacyHost& host, const uint8_t* address, uint64_t now) {
  Ipv4 number = load32(address);
  return number == host.address ||
         (host.subnet && !host.subnet->contains(address_of(number)) && !is_protected(number, now));
}

Reason Link::send_plain(const Frame& frame, const LegacyHost& host) {
  uint16_t type = type_of(frame.data);
  bool allowed = type == kArpType ||
                 (type == ether_type::kIpv4 &&
                  stands_for(host, frame.data + kEthernetHeaderSize + ipv4::kDestination, frame.time));
  return allowed ? Reason::cll_legacy : Reason::cll_unprotected;
}

Reason Link::receive_plain(const Frame& frame) {
  if (!settings_.defences.plain) return Reason::cll_legacy;
  const LegacyHost* host = legacy_by_mac(source_of(frame.data), frame.time);
  uint16_t type = type_of(frame.data);
  if (!host || (type != kArpType && type != ether_type::kIpv4)) return Reason::cll_unprotected;

  constexpr size_t kSource = kEthernetHeaderSize + ipv4::kSource;
  bool forwards = type == ether_type::kIpv4 && frame.length >= kSource + sizeof(Ipv4) &&
                  stands_for(*host, frame.data + kSource, frame.time);
  Identity sender{host->mac, host->address, {}, forwards};
  Reason reason = check_inner(frame, &sender, settings_.defences);
  return reason == Reason::sound ? Reason::cll_legacy : reason;
}

// A legacy host fills the wire's MTU, and nothing tells it of the stack's. DF is overlooked, since the packet
// has crossed the link that it was measured for.
Reason Link::split_plain(const Frame& frame, Output& output) const {
  size_t size = frame.length - kEthernetHeaderSize;
  if (type_of(frame.data) != ether_type::kIpv4 || size > settings_.mtu) return Reason::cll_too_big;
  IpPacket ip{};
  Reason parsed = parse_ip(frame.data + kEthernetHeaderSize, size, false, ip);
  if (parsed != Reason::sound && parsed != Reason::unroutable) return Reason::cll_malformed;
  std::vector<Bytes> pieces = split_packet(frame, ip, stack_mtu());
  for (Bytes& piece : pieces) output.to_stack.push_back(std::move(piece));
  return pieces.empty() ? Reason::cll_malformed : Reason::cll_legacy;
}

}  // namespace passgate::cll
