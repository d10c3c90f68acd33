#include "core/fpac/steps.hh"

#include "core/net/icmp.hh"

namespace passgate::fpac {
namespace {

Reason stamp_one(const Snapshot& table, uint8_t shim_protocol, const Port& port, Frame& frame,
                 std::vector<uint8_t>& message) {
  IpPacket ip{};
  if (parse_frame(frame, ip) != Reason::sound) return Reason::unreserved;
  if (ip.protocol() == shim_protocol || find_code(ip)) return Reason::has_code;
  const Reservation* reservation = table.sending.find(Ends::of(ip.header, ip.v6));
  if (!reservation) return Reason::unreserved;

  size_t size = code_size(reservation->profile());
  size_t overhead = overhead_of_adding(ip, size);
  if (overhead == 0 || ip.length + overhead > port.mtu) {
    if (reservation->sent() >= reservation->send_limit()) return Reason::fpac_exhausted;
    if (overhead == 0 || ip.is_fragment() || ip.may_fragment()) return Reason::fpac_no_room;
    message = answer_too_big(frame, ip, port.local, port.mtu - overhead);
    return Reason::too_big;
  }

  std::optional<Reservation::Turn> turn = reservation->take_turn();
  if (!turn) return Reason::fpac_exhausted;
  Code code = add_code(frame, ip, size);
  reservation->seal(code, {ip, shim_protocol}, *turn);
  ip.update_checksum();
  return Reason::fpac_stamped;
}

// The host knows nothing of the code, so the MTU that it hears must leave room for one.
bool lower_reported_mtu(const IpPacket& ip) {
  if (ip.is_v4_fragment() || !IcmpError::matches(ip.protocol(), ip.payload(), ip.payload_length(), ip.v6))
    return false;
  IcmpError error{ip.payload(), ip.payload_length(), ip.v6};
  IpPacket quoted{};
  if (!error.reports_mtu() || !error.checksum_is_right(ip) ||
      parse_ip_header(error.quote(), ip.end() - error.quote(), ip.v6, quoted) != Reason::sound) {
    return false;
  }
  Code code = find_code(quoted);
  if (!code) return false;
  error.lower_mtu(overhead_of(code, quoted));
  error.update_checksum(ip);
  return true;
}

}  // namespace

void stamp(const Table& table, const Port& port, Frame* frames, size_t count, std::vector<NewFrame>& made,
           size_t thread) {
  Table::Reader snapshot(table, thread);
  for (size_t i = 0; i < count; i++) {
    std::vector<uint8_t> message;
    frames[i].conclude(stamp_one(*snapshot, table.shim_protocol(), port, frames[i], message));
    if (!message.empty()) made.push_back({i, Exit::aside, std::move(message)});
  }
}

Reason strip(uint8_t shim_protocol, Frame& frame) {
  IpPacket ip{};
  if (parse_frame(frame, ip) != Reason::sound || ip.protocol() == shim_protocol) return Reason::untouched;
  Code code = find_code(ip);
  bool header_goes = code && ip.v6 && is_alone(code, ip);
  if (header_goes && ip.would_be_misread(overhead_of(code, ip), ip.protocol())) return Reason::untouched;
  if (code) remove_code(frame, ip, code);
  if (lower_reported_mtu(ip)) return Reason::mtu_lowered;
  return code ? Reason::fpac_stripped : Reason::untouched;
}

}  // namespace passgate::fpac
