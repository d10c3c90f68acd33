#include "core/passport/inspection.hh"

namespace passgate::passport {
namespace {

Shape inspect_shim(const View& view, const ExternalPort& port, Check& check) {
  Stamped packet{check.ip, {}};
  Shim shim = packet.shim();
  check.at_destination = view.routes.ours(check.ip.destination());
  if (!parse_shim(packet)) return Shape::malformed;
  if (shim.finished()) return Shape::finished;
  if (!check.at_destination && shim.has(Shim::kDemoted)) return Shape::demoted_upstream;
  if (!check.at_destination && shim.index() == shim.slot_count()) return Shape::no_slot;

  MacInput input(packet);
  check.flags = shim.flags();
  check.field = check.at_destination ? destination_field(shim) : slot_field(shim, shim.index());
  check.parity = check.field.parity();
  check.previous = check.at_destination ? kNoAs : port.previous_as(*check.frame);
  if (check.at_destination) {
    input.write_for_destination(check.parity, check);
  } else {
    input.write_for_transit(check.parity, check.previous, check);
  }
  return Shape::has_mac;
}

}  // namespace

Asn ExternalPort::member(const Frame& frame) const {
  auto found = exchange.find(ethernet_number(frame.data + kEthernetAddressSize));
  return found == exchange.end() ? neighbor : found->second;
}

void inspect(const View& view, const ExternalPort& port, Frame& frame, Check& check) {
  check.frame = &frame;
  if (Reason reason = parse_frame(frame, check.ip); reason != Reason::sound) {
    check.shape = Shape::unsound;
    return frame.conclude(reason, Exit::aside);
  }
  check.shape = view.claims_shim(check.ip) ? inspect_shim(view, port, check) : Shape::no_shim;
}

}  // namespace passgate::passport
