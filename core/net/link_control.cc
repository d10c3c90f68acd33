#include "core/net/link_control.hh"

namespace passgate {
namespace {

// Linux forwards to 169.254/16, so that range is not among these.
bool never_forwarded(const Address& to) {
  if (to.v6) return to.high >> 48 == 0xFF02 || to.link_local();
  return to.high >> 40 == 0xE00000 || to.high >> 32 == 0xFFFFFFFF;
}

// Linux checks a known neighbour from such an address, and to a global one. Some routers forward these
// sources, hence the hop limit.
bool from_link_local_neighbour(const IpPacket& ip) {
  return ip.v6 && ip.ttl() == 255 && ip.source().link_local();
}

bool single_hop(const Link& link, const IpPacket& ip) {
  if (link.gtsm && ip.ttl() != 255) return false;
  Address near = link.inbound ? ip.destination() : ip.source();
  Address far = link.inbound ? ip.source() : ip.destination();
  return std::any_of(link.addresses.begin(), link.addresses.end(), [&](const InterfaceAddress& ours) {
    return near == ours.address && far != ours.address && ours.subnet.contains(far);
  });
}

}  // namespace

void sort_link_control(const Link& link, Frame& frame) {
  IpPacket ip{};
  Reason reason = parse_frame(frame, ip);
  bool control = reason == Reason::not_ip;
  if (reason == Reason::sound || reason == Reason::unroutable) {
    control = never_forwarded(ip.destination()) || from_link_local_neighbour(ip) || single_hop(link, ip);
  }
  frame.conclude(control ? Reason::control : Reason::data, control ? Exit::aside : Exit::onward);
}

}  // namespace passgate
