#include "core/piskes/hosts/middlebox.hh"

#include "core/net/tcp.hh"

namespace passgate::piskes {

void Middlebox::clamp_mss(const Transport& message) const {
  if (message.protocol != protocol::kTcp || !tcp::is_syn(message.data, message.length)) return;
  size_t headers = fixed_header_size(message.v6) + Authenticator::kOverhead + tcp::kHeaderSize;
  tcp::clamp_mss(message.data, message.length, mtu - headers);
}

Reason parse_host_frame(const Frame& frame, IpPacket& ip) {
  constexpr uint8_t kRouterSolicitation = 133, kRedirect = 137;
  Reason reason = parse_frame(frame, ip);
  if ((reason != Reason::sound && reason != Reason::unroutable) || !ip.v6 || ip.ttl() != 255) return reason;
  Transport message = Transport::of(ip);
  bool discovery = message.is_icmp() && message.length > 0 && message.data[0] >= kRouterSolicitation &&
                   message.data[0] <= kRedirect;
  return discovery ? Reason::control : reason;
}

}  // namespace passgate::piskes
