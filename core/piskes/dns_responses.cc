// The guard's way out: the response to a verified query gets the option.
#include <mutex>

#include "core/piskes/dns_guard.hh"

namespace passgate::piskes::dns {
namespace {

struct Response {
  Frame* frame;
  Datagram datagram;
  Message message;
  bool plain;
  Pending::Name name;
  std::optional<Pending::Entry> query;
};

// Returns `dns_unsigned` for what may be the response to a query.
Reason parse_response(const Settings& settings, Frame& frame, Response& response) {
  Datagram& datagram = response.datagram;
  Reason reason = parse_frame(frame, datagram.ip);
  if (reason != Reason::sound && reason != Reason::unroutable) return reason;
  Shape shape = datagram.locate();
  if (shape > Shape::first_fragment || datagram.source_port() != settings.port ||
      !settings.guards(datagram.ip.source())) {
    return Reason::dns_other;
  }
  Message& message = response.message = {datagram.payload(), datagram.payload_length(), 0, 0, false, false};
  if (!message.parse_question() || !(message.flags() & header::kResponse)) return Reason::dns_other;
  response.frame = &frame;
  response.plain = shape == Shape::plain;
  response.name = Pending::name(datagram.ip.destination(), datagram.destination_port(), datagram.ip.source(),
                                load16(message.data));
  return Reason::dns_unsigned;
}

size_t growth(const Message& message) { return option::kSize + (message.has_opt ? 0 : opt::kSize); }

// Bytes cannot go in before a record: that would move what later names point to.
bool can_take_option(Response& response) {
  Message& message = response.message;
  return response.plain && response.datagram.length_is_right() && message.parse_records() &&
         (message.opt || !message.has_opt) && message.length + growth(message) <= response.query->limit;
}

void truncate(Response& response) {
  Message& message = response.message;
  if (!response.plain) response.datagram.make_plain(*response.frame);
  store16(message.data + header::kFlags, message.flags() | header::kTruncated);
  message.cut_records(0);
  message.has_opt = false;
}

// The MAC's place holds the query's, as the input of the response's.
void add_option(Response& response) {
  auto& [frame, datagram, message, plain, name, query] = response;
  size_t size = growth(message);
  frame->insert(message.end(), size);
  datagram.ip.header -= size;
  datagram.udp -= size;
  message.data -= size;
  if (!message.has_opt) {
    message.opt = message.length;
    write_opt(message.end(), 0);
    store16(message.data + header::kAdditionals, load16(message.data + header::kAdditionals) + 1);
  }
  message.length += size;
  store16(message.data + message.opt + opt::kDataLength, message.length - message.opt - opt::kSize);

  uint8_t* added = message.option();
  write_option_header(added, option::kSize);
  store16(added + option::kLength, message.length);
  store32(added + option::kAs, query->as);
  store64(added + option::kTimestamp, query->timestamp << 16);
  store_raw(message.mac(), query->mac);
}

}  // namespace

void Guard::sign_responses(Frame* frames, size_t count) {
  Response responses[kMaxBatch];
  size_t found = 0;
  for (size_t i = 0; i < count; i++) {
    frames[i].conclude(parse_response(settings_, frames[i], responses[found]));
    if (frames[i].reason == Reason::dns_unsigned) pending_.prefetch(responses[found++].name);
  }
  if (found == 0) return;
  {
    std::lock_guard lock(lock_);
    for (size_t i = 0; i < found; i++)
      responses[i].query = pending_.take(responses[i].name, responses[i].frame->time);
  }

  Response* due[kMaxBatch];
  KeyLanes::Blocks keys, tags;
  KeyLanes::Message covered[kMaxBatch];
  HeaderInput headers[kMaxBatch];
  size_t signing = 0;
  for (size_t i = 0; i < found; i++) {
    Response& response = responses[i];
    if (!response.query) continue;
    bool whole = can_take_option(response);
    if (!whole) truncate(response);
    response.frame->conclude(whole ? Reason::dns_signed : Reason::dns_signed_truncated);
    add_option(response);
    keys[signing] = response.query->key;
    covered[signing] = {response.message.data, response.message.length};
    if (!settings_.cover_message)
      covered[signing] = header_input(response.message, covered[signing], headers[signing]);
    due[signing++] = &response;
  }
  lanes_.cmac(keys, covered, tags, signing);
  for (size_t i = 0; i < signing; i++) {
    store_raw(due[i]->message.mac(), tags[i]);
    due[i]->datagram.finish(*due[i]->frame, due[i]->message.length);
  }
}

}  // namespace passgate::piskes::dns
