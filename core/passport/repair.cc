#include "core/passport/repair.hh"

#include "core/net/icmp.hh"
#include "core/net/tcp.hh"
#include "core/passport/plan.hh"

namespace passgate::passport {
namespace {

struct Cut {
  uint8_t* at;
  size_t size;
};

// Restores the header that the host sent, in a quote that runs to `end`, and says which bytes to cut.
Reason unstamp_quote(const IpPacket& quoted, const uint8_t* end, Cut& cut) {
  Shim shim{quoted.payload()};
  size_t present = end - shim.bytes;
  if (present == 1 && (shim.flags() & Shim::kVersionMask) != Shim::kVersion) return Reason::untouched;
  if (present < 2) return Reason::quote_short;
  if (!shim.understood() || quoted.payload_length() < shim.size()) return Reason::untouched;
  if (present < shim.size()) return Reason::quote_short;
  if (!shim.has(Shim::kTunnel)) {
    restore_header(quoted);
    cut = {shim.bytes, shim.size()};
    return Reason::quote_repaired;
  }

  IpPacket inner{};
  Reason parsed = parse_ip_header(shim.end(), end - shim.end(), quoted.v6, inner);
  if (parsed != Reason::sound) return parsed == Reason::truncated ? Reason::quote_short : Reason::untouched;
  inner.ttl() = quoted.ttl();
  inner.update_checksum();
  cut = {quoted.header, quoted.header_length + shim.size()};
  return Reason::quote_repaired;
}

Reason repair_error(const View& view, Frame& frame, IpPacket ip, IcmpError error) {
  size_t room = error.length - IcmpError::kHeaderSize;
  size_t padded = error.padded_quote_length();
  uint8_t* end = error.quote() + (padded ? std::min(padded, room) : room);

  IpPacket quoted{};
  if (parse_ip_header(error.quote(), end - error.quote(), ip.v6, quoted) != Reason::sound ||
      !view.claims_shim(quoted) || quoted.source() != ip.destination() || !error.checksum_is_right(ip)) {
    return Reason::untouched;
  }
  Cut cut{};
  if (Reason reason = unstamp_quote(quoted, end, cut); reason != Reason::quote_repaired) return reason;

  std::memmove(cut.at, cut.at + cut.size, end - cut.at - cut.size);
  if (padded) {
    std::memset(end - cut.size, 0, cut.size);
  } else {
    error.length -= cut.size;
    ip.set_length(ip.length - cut.size);
    ip.update_checksum();
    frame.length = ip.end() - frame.data;
  }
  if (error.reports_mtu()) error.lower_mtu(cut.size);
  error.update_checksum(ip);
  return Reason::quote_repaired;
}

Reason clamp_syn(const View& view, uint32_t mtu, const IpPacket& ip, uint8_t* segment) {
  Plan way_back;
  if (!way_back.make(view, view.routes.lookup(ip.source()), ip.v6)) return Reason::untouched;
  size_t limit = mtu - way_back.overhead(ip.v6) - fixed_header_size(ip.v6) - tcp::kHeaderSize;
  return tcp::clamp_mss(segment, ip.end() - segment, limit) ? Reason::mss_clamped : Reason::untouched;
}

}  // namespace

Reason repair(const View& view, uint32_t mtu, Frame& frame) {
  Stamped packet{};
  const IpPacket& ip = packet.outer;
  if (parse_frame(frame, packet.outer) != Reason::sound || ip.is_v4_fragment()) return Reason::untouched;

  uint8_t protocol = ip.protocol();
  uint8_t* message = ip.payload();
  if (view.claims_shim(ip)) {
    if (!parse_shim(packet) || !packet.shim().finished() || packet.tunnelled()) return Reason::untouched;
    protocol = packet.shim().next_protocol();
    message = packet.shim().end();
  }

  size_t length = ip.end() - message;
  bool error = IcmpError::matches(protocol, message, length, ip.v6);
  bool syn = mtu != 0 && protocol == protocol::kTcp && tcp::is_syn(message, length);
  if (!(error || syn) || !view.routes.ours(ip.destination())) return Reason::untouched;
  return error ? repair_error(view, frame, ip, {message, length, ip.v6}) : clamp_syn(view, mtu, ip, message);
}

}  // namespace passgate::passport
