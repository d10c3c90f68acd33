#include "core/piskes/hosts/middlebox.hh"

namespace passgate::piskes {
namespace {

constexpr size_t kOverhead = Authenticator::kOverhead;

Transport body_of(const Transport& carrier) {
  return carrier.after(kOverhead, Authenticator::of(carrier).protocol());
}

// Does to an error's quote what the NATs on the way would have done, had they seen it.
void translate_quote(const IpPacket& ip, const IcmpError& error, bool sender_translated) {
  IpPacket quoted{};
  if (!parse_quote(error.quote(), end_of_quote(error), ip.v6, quoted)) return;
  quoted.set_source(ip.destination());
  if (sender_translated) quoted.set_destination(ip.source());
  quoted.update_checksum();
}

}  // namespace

void HostVerifier::run(const HostView& view, Frame& frame, size_t cause, std::vector<NewFrame>& made) {
  IpPacket ip{};
  Reason reason = parse_host_frame(frame, ip);
  // Routers forward some such sources, which must not buy a place among the verified packets.
  if (reason == Reason::unroutable && box_.hosts.contains(ip.destination()))
    return frame.conclude(Reason::host_uncovered, Exit::aside);
  if (reason != Reason::sound) return frame.conclude(reason);
  if (repair_quote(frame, ip)) return frame.conclude(Reason::host_quote_repaired, Exit::aside);
  if (!box_.covers(ip.destination(), ip.source())) return frame.conclude(Reason::host_uncovered, Exit::aside);

  if (!is_piece(ip)) {
    reason = verify(view, frame.time, ip);
    if (reason == Reason::host_verified) unwrap(frame, ip);
    return frame.conclude(reason);
  }
  Whole whole;
  reason = reassembly_.add(frame, ip, whole);
  if (reason == Reason::sound) reason = verify(view, frame.time, whole.ip);
  if (reason == Reason::host_verified) {
    unwrap(whole.frame, whole.ip);
    if (!whole.emit(whole.limit(box_.mtu), cause, made)) reason = Reason::too_big;
  }
  frame.conclude(reason, Exit::replaced);
}

// Routers on the way quote the carrier, which the host would not know for its own.
bool HostVerifier::repair_quote(Frame& frame, IpPacket ip) const {
  Transport message = Transport::of(ip);
  if (!message.is_error() || ip.is_v4_fragment()) return false;
  IcmpError error = message.error();
  uint8_t* end = end_of_quote(error);
  IpPacket quoted{};
  if (!parse_quote(error.quote(), end, ip.v6, quoted) || quoted.source() != ip.destination() ||
      !box_.covers(quoted.source(), quoted.destination())) {
    return false;
  }
  Transport carrier = Transport::of_quoted(quoted, end).past_fragment_header();
  if (!Authenticator::is_in(carrier) || !error.checksum_is_right(ip)) return false;

  uint8_t& protocol = carrier.data == quoted.payload() ? quoted.protocol() : *quoted.payload();
  protocol = Authenticator::of(carrier).protocol();
  quoted.set_length(quoted.length - kOverhead);
  quoted.update_checksum();
  std::memmove(carrier.data, carrier.data + kOverhead, end - carrier.data - kOverhead);
  if (error.padded_quote_length()) {
    std::memset(end - kOverhead, 0, kOverhead);
  } else {
    error.length -= kOverhead;
    ip.set_length(ip.length - kOverhead);
    ip.update_checksum();
  }
  frame.length = ip.end() - frame.data;
  if (error.reports_mtu()) error.lower_mtu(kOverhead);
  error.update_checksum(ip);
  return true;
}

// The cheap checks come first, and the replay memory changes only for a packet that is let in.
Reason HostVerifier::verify(const HostView& view, uint64_t now, const IpPacket& ip) {
  Transport carrier = Transport::of(ip);
  if (!Authenticator::is_in(carrier)) return Reason::host_unauthenticated;
  if (!carrier.well_formed() || !carrier.checksum_is_right(ip)) return Reason::host_bad_transport;
  Authenticator claim = Authenticator::of(carrier);
  Transport body = body_of(carrier);
  if (claim.flags() & ~(Authenticator::kOwn | Authenticator::kTranslated) || !body.well_formed())
    return Reason::host_bad_format;
  if (ip.would_be_misread(kOverhead, body.protocol)) return Reason::host_bad_format;

  // Any AS can mint keys for any address.
  End sender{view.origin(ip.source()), ip.source()};
  if (sender.as == passport::kNoAs || sender.as != claim.as()) return Reason::host_wrong_origin;
  std::optional<Address> outside = first_of_family(box_.public_addresses, ip.v6);
  End receiver{view.as, outside.value_or(ip.destination())};

  bool own = claim.flags() & Authenticator::kOwn;
  uint64_t second = claim.milliseconds() / 1000;
  auto key = own ? view.host_key(sender, receiver, second) : view.host_key(receiver, sender, second);
  if (!key) {
    if (own) view.want(sender.as, kHosts);
    return Reason::host_no_key;
  }
  Block mac = mac_of(*cmac_, key->bytes, claim.bytes + Authenticator::kFlags, ip.end());
  if (!same_mac(mac, claim.bytes + Authenticator::kMac)) return Reason::host_bad_mac;

  Ports ports = body.flow_ports();
  bool translated = claim.flags() & Authenticator::kTranslated;
  if ((!translated && load16(carrier.data) != Ports::value(ports.source)) ||
      (!outside && load16(carrier.data + 2) != Ports::value(ports.destination))) {
    return Reason::host_wrong_port;
  }
  Freshness::Answer answer = check_once(seen_, mac, claim.milliseconds(), now);
  if (answer == Freshness::Answer::fresh) return Reason::host_verified;
  return answer == Freshness::Answer::duplicate ? Reason::host_replayed : Reason::host_stale;
}

void HostVerifier::unwrap(Frame& frame, IpPacket& ip) const {
  Transport carrier = Transport::of(ip);
  Transport body = body_of(carrier);
  Ports ports = body.flow_ports();
  if (ports.source) std::memcpy(ports.source, carrier.data, 2);
  if (ports.destination) std::memcpy(ports.destination, carrier.data + 2, 2);
  if (body.is_error())
    translate_quote(ip, body.error(), Authenticator::of(carrier).flags() & Authenticator::kTranslated);
  box_.clamp_mss(body);

  frame.length = ip.end() - frame.data;
  frame.remove(carrier.data, kOverhead);
  ip.header += kOverhead;
  ip.set_length(ip.length - kOverhead);
  ip.protocol() = body.protocol;
  ip.update_checksum();
  body.update_checksum(ip);
}

}  // namespace passgate::piskes
