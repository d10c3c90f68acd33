#include "core/piskes/hosts/errors.hh"

#include "core/net/upper_layer.hh"
#include "core/passport/shim.hh"

namespace passgate::piskes {
namespace {

constexpr size_t kExtensionHeaderSize = 4;
constexpr uint8_t kExtensionVersion = 2;
constexpr size_t kShortestQuote = 128;

bool is_from(const std::vector<Address>& addresses, const IpPacket& ip) {
  return std::find(addresses.begin(), addresses.end(), ip.source()) != addresses.end();
}

bool is_whole_error(const IpPacket& ip) { return Transport::of(ip).is_error() && !ip.is_v4_fragment(); }

// Whether a host might find an error here that `is_whole_error` does not.
bool may_hide_error(const IpPacket& ip) {
  UpperLayer upper = find_upper_layer(ip);
  if (!upper.reached) return true;
  if (upper.later_fragment) return false;
  Transport rest{upper.data, upper.size, upper.protocol.value_or(protocol::kNone), ip.v6};
  return rest.is_error() || (rest.is_icmp() && rest.length < IcmpError::kHeaderSize);
}

// The frame again, with an extension structure that ends in an object of zeros. Empty if that has no room.
std::vector<uint8_t> make_room(const Frame& frame, const IpPacket& ip) {
  IcmpError error = Transport::of(ip).error();
  uint8_t* end = end_of_quote(error);
  std::vector<uint8_t> extensions(end, ip.end());
  if (extensions.empty() || extensions.size() % 4 != 0 || extensions[0] >> 4 != kExtensionVersion)
    extensions = {kExtensionVersion << 4, 0, 0, 0};
  extensions.resize(extensions.size() + ErrorObject::kSize);

  size_t largest = ip.v6 ? 1280 : 576;
  size_t others = ip.header_length + IcmpError::kHeaderSize + extensions.size();
  if (others + kShortestQuote > largest) return {};
  bool states_length = !ip.v6 || error.header[0] == 1 || error.header[0] == 3;
  size_t unit = ip.v6 ? 8 : 4;
  size_t present = end - error.quote();
  size_t wanted = states_length ? std::max(kShortestQuote, (present + unit - 1) / unit * unit) : present;
  size_t quote = std::min(wanted, (largest - others) / unit * unit);

  size_t start = error.quote() - frame.data;
  std::vector<uint8_t> bytes(frame.data, error.quote() + std::min(present, quote));
  bytes.resize(start + quote);
  if (states_length) bytes[start - (ip.v6 ? 4 : 3)] = quote / unit;
  bytes.insert(bytes.end(), extensions.begin(), extensions.end());
  return bytes;
}

bool word_is_intact(const IcmpError& error, uint32_t sent) {
  uint32_t word = load32(error.header + 4);
  if (!error.reports_mtu()) return word == sent;
  return (error.v6 || word >> 16 == sent >> 16) && word <= sent && sent - word <= ErrorObject::kMtuAllowance;
}

}  // namespace

std::optional<Subject> Subject::of(const IpPacket& ip, const uint8_t* end, uint8_t shim_protocol) {
  IcmpError error = Transport::of(ip).error();
  end = std::min<const uint8_t*>(end, end_of_quote(error));
  IpPacket quoted{};
  if (!parse_quote(error.quote(), end, ip.v6, quoted)) return std::nullopt;
  Transport message = Transport::of_quoted(quoted, end);

  passport::Shim shim{message.data};
  if (message.protocol == shim_protocol && message.length >= 2 && shim.understood() &&
      message.length >= shim.size()) {
    message = message.after(shim.size(), shim.next_protocol());
    if (shim.has(passport::Shim::kTunnel)) {
      end = message.data + message.length;
      if (!parse_quote(message.data, end, ip.v6, quoted)) return std::nullopt;
      message = Transport::of_quoted(quoted, end);
    }
  }
  if (quoted.source() != ip.destination()) return std::nullopt;
  return Subject{quoted.destination(), message.past_fragment_header()};
}

uint16_t Subject::port() const {
  const uint8_t* source = message.own_ports().source;
  return source ? load16(source) : 0;
}

Block Subject::mac(Cmac& cmac, const AsHostKey& key, const IpPacket& ip) const {
  const uint8_t* object = ip.end() - ErrorObject::kSize;
  std::vector<uint8_t> input(object + ErrorObject::kTime, object + ErrorObject::kSize);
  input.insert(input.end(), {ip.payload()[0], ip.payload()[1], message.protocol, uint8_t(ip.v6 ? 6 : 4)});
  for (const Address& address : {ip.source(), destination}) {
    input.resize(input.size() + address.bits() / 8);
    address.store(input.data() + input.size() - address.bits() / 8);
  }
  size_t start = input.size();
  input.insert(input.end(), message.data, message.data + message.length);
  for (const uint8_t* translated : {message.own_ports().source, message.checksum()}) {
    if (translated) store16(&input[start + (translated - message.data)], 0);
  }
  return mac_of(cmac, key.bytes, input.data(), input.data() + input.size());
}

void screen(const std::vector<Address>& local, Frame& frame) {
  IpPacket ip{};
  Reason reason = parse_frame(frame, ip);
  if (reason == Reason::sound && is_from(local, ip)) reason = Reason::own_source;
  frame.conclude(verdict_of(reason) == Verdict::dropped ? reason : Reason::untouched);
}

void ErrorSigner::run(const HostView& view, Frame& frame, size_t cause, std::vector<NewFrame>& made) {
  IpPacket ip{};
  if (parse_frame(frame, ip) != Reason::sound || !is_whole_error(ip) || !is_from(local_, ip) ||
      !Transport::of(ip).checksum_is_right(ip) || !Subject::of(ip, ip.end(), shim_protocol_)) {
    return frame.conclude(Reason::untouched);
  }
  std::vector<uint8_t> bytes = make_room(frame, ip);
  if (bytes.empty()) return frame.conclude(Reason::icmp_unsigned);
  size_t link_length = ip.header - frame.data;
  ip.header = bytes.data() + link_length;
  ip.set_length(bytes.size() - link_length);
  if (!sign(view, frame.time, ip)) return frame.conclude(Reason::icmp_unsigned);
  made.push_back({cause, Exit::onward, std::move(bytes)});
  frame.conclude(Reason::icmp_signed, Exit::replaced);
}

bool ErrorSigner::sign(const HostView& view, uint64_t now, IpPacket ip) {
  Asn host_as = view.origin(ip.destination());
  if (host_as == passport::kNoAs) return false;
  auto key = view.error_key(view.as, {host_as, ip.destination()}, now / kSecond);

  IcmpError error = Transport::of(ip).error();
  uint8_t* object = ip.end() - ErrorObject::kSize;
  uint8_t* extensions = error.padded_quote_length() ? end_of_quote(error) : object - kExtensionHeaderSize;
  std::optional<Subject> subject = Subject::of(ip, extensions, shim_protocol_);
  if (!key || !subject) return false;

  // A link's addresses may be the neighbour's, and would fail the origin check.
  if (view.origin(ip.source()) != view.as)
    ip.set_source(first_of_family(local_, ip.v6).value_or(ip.source()));
  ip.update_checksum();

  store32(object, ErrorObject::kHeader);
  store48(object + ErrorObject::kTime, now / kMillisecond);
  store16(object + ErrorObject::kNonce, nonce_++);
  store32(object + ErrorObject::kAs, view.as);
  store32(object + ErrorObject::kWord, load32(error.header + 4));
  store16(object + ErrorObject::kPort, subject->port());
  store16(object + ErrorObject::kCovered, subject->message.length);
  Block mac = subject->mac(*cmac_, *key, ip);
  std::memcpy(object + ErrorObject::kMac, mac.data(), mac.size());

  store16(extensions + 2, 0);
  store16(extensions + 2, checksum_of(add_words(extensions, ip.end() - extensions)));
  error.update_checksum(ip);
  return true;
}

void ErrorChecker::run(const HostView& view, Frame& frame) {
  IpPacket ip{};
  Reason reason = parse_frame(frame, ip);
  if (verdict_of(reason) == Verdict::dropped) return frame.conclude(reason);
  if (reason == Reason::not_ip || !may_hide_error(ip)) return frame.conclude(Reason::untouched);
  reason = check(view, frame.time, ip);
  if (verdict_of(reason) != Verdict::legacy) return frame.conclude(reason);
  frame.conclude(signers_.contains(ip.source()) ? Reason::icmp_refused : reason, Exit::aside);
}

Reason ErrorChecker::check(const HostView& view, uint64_t now, const IpPacket& ip) {
  if (!is_whole_error(ip) || ip.payload_length() < IcmpError::kHeaderSize + ErrorObject::kSize)
    return Reason::icmp_unsigned;
  const uint8_t* object = ip.end() - ErrorObject::kSize;
  if (load32(object) != ErrorObject::kHeader) return Reason::icmp_unsigned;
  uint64_t time = load48(object + ErrorObject::kTime);

  Asn router_as = view.origin(ip.source());
  // A router that we cannot place fares no worse than if it did not sign: path MTU discovery needs it.
  if (router_as == passport::kNoAs) return Reason::icmp_no_key;
  if (router_as != load32(object + ErrorObject::kAs)) return Reason::icmp_wrong_origin;
  std::optional<Address> outside = first_of_family(public_addresses_, ip.v6);
  auto key = view.error_key(router_as, {view.as, outside.value_or(ip.destination())}, time / 1000);
  if (!key) {
    view.want(router_as, kScmp);
    return Reason::icmp_no_key;
  }

  IcmpError error = Transport::of(ip).error();
  std::optional<Subject> subject = Subject::of(ip, object, shim_protocol_);
  size_t covered = load16(object + ErrorObject::kCovered);
  if (!error.checksum_is_right(ip) || !subject || subject->message.length < covered)
    return Reason::icmp_forged;
  subject->message.length = covered;
  Block mac = subject->mac(*cmac_, *key, ip);
  if (!same_mac(mac, object + ErrorObject::kMac) ||
      (!outside && subject->port() != load16(object + ErrorObject::kPort)) ||
      !word_is_intact(error, load32(object + ErrorObject::kWord))) {
    return Reason::icmp_forged;
  }
  Freshness::Answer answer = check_once(seen_, mac, time, now);
  if (answer == Freshness::Answer::fresh) return Reason::icmp_verified;
  return answer == Freshness::Answer::duplicate ? Reason::icmp_replayed : Reason::icmp_stale;
}

}  // namespace passgate::piskes
