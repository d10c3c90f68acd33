#include "core/fpac/steps.hh"

#include "core/net/icmp.hh"

namespace passgate::fpac {
namespace {

Reason stamp_one(const Table& table, const Port& port, Frame& frame, std::vector<uint8_t>& message) {
  IpPacket ip{};
  if (parse_frame(frame, ip) != Reason::sound) return Reason::unreserved;
  if (ip.protocol() == table.shim_protocol() || find_code(ip)) return Reason::has_code;
  Reservation* reservation = table.find_sending({ip, table.shim_protocol()});
  if (!reservation) return Reason::unreserved;
  if (reservation->sent() >= reservation->send_limit()) return Reason::fpac_exhausted;

  size_t size = reservation->declared().scheme.code_size();
  size_t overhead = overhead_of_adding(ip, size);
  if (overhead == 0) return Reason::fpac_no_room;
  if (ip.length + overhead > port.mtu) {
    if (ip.is_fragment() || ip.may_fragment()) return Reason::fpac_no_room;
    message = answer_too_big(frame, ip, port.local, port.mtu - overhead);
    return Reason::too_big;
  }

  Code code = add_code(frame, ip, size);
  reservation->seal(code, {ip, table.shim_protocol()});
  ip.update_checksum();
  return Reason::fpac_stamped;
}

Reason judge(const Table& table, const Frame& frame) {
  IpPacket ip{};
  if (table.empty() || parse_frame(frame, ip) != Reason::sound) return Reason::unreserved;
  HostPacket packet(ip, table.shim_protocol());
  if (Code code = find_code(ip)) {
    if (Reservation* coded = table.find_coded(code, packet))
      return coded->admit_coded(code, packet, frame.time);
  }
  Reservation* open = table.find_open(packet);
  return open ? open->admit_open(packet, frame.time) : Reason::unreserved;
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

void stamp(const Table& table, const Port& port, Frame* frames, size_t count, std::vector<NewFrame>& made) {
  for (size_t i = 0; i < count; i++) {
    std::vector<uint8_t> message;
    frames[i].conclude(stamp_one(table, port, frames[i], message));
    if (!message.empty()) made.push_back({i, Exit::aside, std::move(message)});
  }
}

void classify(const Table& table, Frame& frame) {
  Reason reason = judge(table, frame);
  frame.conclude(reason,
                 reason == Reason::fpac_ok || reason == Reason::fpac_open ? Exit::aside : Exit::onward);
}

Reason strip(uint8_t shim_protocol, Frame& frame) {
  IpPacket ip{};
  if (parse_frame(frame, ip) != Reason::sound || ip.protocol() == shim_protocol) return Reason::untouched;
  Code code = find_code(ip);
  if (code) remove_code(frame, ip, code);
  if (lower_reported_mtu(ip)) return Reason::mtu_lowered;
  return code ? Reason::fpac_stripped : Reason::untouched;
}

}  // namespace passgate::fpac
