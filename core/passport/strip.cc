#include "core/passport/strip.hh"

namespace passgate::passport {
namespace {

constexpr uint8_t kNotEcnCapable = 0;
constexpr uint8_t kCongestionExperienced = 3;

Reason decapsulate(const Stamped& packet, Frame& frame) {
  const auto& [outer, inner] = packet;
  inner.ttl() = std::min(inner.ttl(), outer.ttl());
  if (packet.shim().has(Shim::kDemoted)) inner.set_dscp(outer.dscp());
  if (outer.ecn() == kCongestionExperienced && inner.ecn() != kNotEcnCapable) inner.set_ecn(outer.ecn());
  inner.update_checksum();
  frame.remove(outer.header, inner.header - outer.header);
  return Reason::decapsulated;
}

Reason remove_shim(const Stamped& packet, Frame& frame) {
  restore_header(packet.outer);
  frame.remove(packet.shim().bytes, packet.shim().size());
  return Reason::stripped;
}

}  // namespace

void class_and_strip(const View& view, Strip which, Frame& frame) {
  Stamped packet{};
  const IpPacket& ip = packet.outer;
  if (parse_frame(frame, packet.outer) != Reason::sound)
    return frame.conclude(Reason::untouched, Exit::aside);
  if (!view.claims_shim(ip)) {
    bool vouched = view.claim_on_source(ip) == Claim::certain;
    return frame.conclude(Reason::untouched, vouched ? Exit::onward : Exit::aside);
  }
  if (!parse_shim(packet)) return frame.conclude(Reason::untouched, Exit::aside);

  Exit exit = packet.shim().has(Shim::kDemoted) ? Exit::aside : Exit::onward;
  bool wanted = which == Strip::all || (which == Strip::local && view.is_local(ip.destination()));
  if (!wanted || !packet.shim().finished()) return frame.conclude(Reason::untouched, exit);
  frame.conclude(packet.tunnelled() ? decapsulate(packet, frame) : remove_shim(packet, frame), exit);
}

}  // namespace passgate::passport
