#include "core/piskes/dns_parser.hh"

namespace passgate::piskes::dns {
namespace {

// None of these is a query that the guard takes.
Reason screen_unusual(const Settings& settings, uint8_t* at, size_t size, bool v6) {
  Datagram datagram{};
  parse_ip_header(at, size, v6, datagram.ip);
  Shape shape = datagram.locate();
  if (shape == Shape::none || !settings.guards(datagram.ip.destination())) return Reason::dns_other;
  if (shape == Shape::hidden) return Reason::dns_fragment;
  if (shape == Shape::cut) return Reason::dns_malformed;
  if (datagram.destination_port() != settings.port) return Reason::dns_other;
  return shape == Shape::first_fragment ? Reason::dns_fragment : Reason::dns_ip_options;
}

}  // namespace

Reason parse_query(const Settings& settings, Frame& frame, Query& query) {
  return find_ip(frame, [&](uint8_t* at, size_t size, bool v6) {
    IpPacket ip;
    if (Reason reason = parse_ip_header(at, size, v6, ip); reason != Reason::sound) return reason;
    if (size < ip.length) return Reason::truncated;
    if (!ip.checksum_is_right()) return Reason::bad_checksum;
    if (!Datagram::is_plain(ip)) return screen_unusual(settings, at, size, v6);
    Datagram datagram{ip, ip.payload()};
    if (datagram.destination_port() != settings.port || !settings.guards(ip.destination()))
      return Reason::dns_other;
    bool group = is_ethernet_group(frame.data) || is_ethernet_group(frame.data + kEthernetAddressSize);
    if (group || !is_unicast(datagram)) return Reason::dns_bad_address;

    Message message{datagram.payload(), datagram.payload_length(), 0, 0, false, false};
    bool well_formed = datagram.length_is_right() && message.parse_question() &&
                       !(message.flags() & header::kResponse) && message.parse_records();
    if (!well_formed) return Reason::dns_malformed;
    query = {&frame, message, v6};
    return message.has_option ? Reason::sound : Reason::dns_legacy;
  });
}

}  // namespace passgate::piskes::dns
