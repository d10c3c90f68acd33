#include "core/piskes/hosts/middlebox.hh"

namespace passgate::piskes {
namespace {

constexpr size_t kOverhead = Authenticator::kOverhead;

// An IPv6 host cannot be told to stay under 1280 bytes, so those packets are split for it.
bool may_split(const IpPacket& ip) { return ip.v6 ? ip.length <= min_mtu(true) : ip.may_fragment(); }

}  // namespace

void HostStamper::run(const HostView& view, Frame& frame, size_t cause, std::vector<NewFrame>& made) {
  IpPacket ip{};
  Reason reason = parse_host_frame(frame, ip);
  if (reason != Reason::sound) return frame.conclude(reason);
  if (!box_.covers(ip.source(), ip.destination())) return frame.conclude(Reason::host_uncovered);

  size_t made_before = made.size();
  if (!is_piece(ip)) {
    reason = stamp(view, frame, ip, nullptr, cause, made);
    return frame.conclude(reason, made.size() == made_before ? Exit::onward : Exit::replaced);
  }
  Whole whole;
  reason = reassembly_.add(frame, ip, whole);
  if (reason == Reason::sound) reason = stamp(view, whole.frame, whole.ip, &whole, cause, made);
  frame.conclude(reason, Exit::replaced);
}

Reason HostStamper::stamp(const HostView& view, Frame& frame, IpPacket ip, const Whole* whole, size_t cause,
                          std::vector<NewFrame>& made) {
  // The far end computes the checksum anew, so damage would go unnoticed from here on.
  Transport message = Transport::of(ip);
  if (!message.well_formed() || !message.checksum_is_right(ip)) return Reason::host_bad_transport;
  if (ip.has_late_hop_by_hop()) return Reason::host_bad_transport;

  size_t length = ip.length + kOverhead;
  if (length > kMaxIpLength || (length > box_.mtu && !whole && !may_split(ip))) {
    // A bump in the wire has no address of its own.
    auto answer = answer_too_big(frame, ip, {ip.destination()}, box_.mtu - kOverhead);
    if (can_answer_ && !answer.empty()) made.push_back({cause, Exit::aside, std::move(answer)});
    return Reason::too_big;
  }

  End receiver{view.origin(ip.destination()), ip.destination()};
  if (receiver.as == passport::kNoAs) return Reason::host_no_origin;
  std::optional<Address> outside = first_of_family(box_.public_addresses, ip.v6);
  End sender{view.as, outside.value_or(ip.source())};

  // The receiver can always derive the key that its AS issues. Ours serves until that is here: a client that
  // has just written to us holds it already.
  uint64_t second = frame.time / kSecond;
  uint8_t flags = outside ? Authenticator::kTranslated : 0;
  std::optional<HostHostKey> key = view.host_key(receiver, sender, second);
  if (!key) {
    view.want(receiver.as, kHosts);
    flags |= Authenticator::kOwn;
    key = view.host_key(sender, receiver, second);
  }
  if (!key) return Reason::host_no_key;
  Reason stamped = flags & Authenticator::kOwn ? Reason::host_stamped_own : Reason::host_stamped;

  if (!whole && length <= box_.mtu) {
    wrap(frame, ip, flags, view.as, *key);
    return stamped;
  }
  Whole copy = Whole::copy_of(frame, ip);  // a frame that is dropped after all must be as it came
  copy.id = whole ? whole->id : nonce_;
  wrap(copy.frame, copy.ip, flags, view.as, *key);
  uint32_t limit = whole ? whole->limit(box_.mtu) : box_.mtu;
  return copy.emit(limit, cause, made) ? stamped : Reason::too_big;
}

void HostStamper::wrap(Frame& frame, IpPacket& ip, uint8_t flags, Asn as, const HostHostKey& key) {
  Transport body = Transport::of(ip);
  box_.clamp_mss(body);

  frame.length = ip.end() - frame.data;
  uint8_t* udp = frame.insert(ip.payload(), kOverhead);
  ip.header -= kOverhead;
  ip.set_length(ip.length + kOverhead);
  ip.protocol() = protocol::kUdp;
  ip.update_checksum();

  Ports ports = body.flow_ports();
  store16(udp, Ports::value(ports.source));
  store16(udp + 2, Ports::value(ports.destination));
  store16(udp + 4, ip.payload_length());

  uint8_t* fields = udp + udp::kSize;
  store32(fields, Authenticator::kMagic);
  fields[Authenticator::kFlags] = flags;
  fields[Authenticator::kProtocol] = body.protocol;
  store48(fields + Authenticator::kTime, frame.time / kMillisecond);
  store32(fields + Authenticator::kAs, as);
  store32(fields + Authenticator::kNonce, nonce_++);
  Block mac = mac_of(*cmac_, key.bytes, fields + Authenticator::kFlags, ip.end());
  std::memcpy(fields + Authenticator::kMac, mac.data(), mac.size());
  Transport::of(ip).update_checksum(ip);
}

}  // namespace passgate::piskes
