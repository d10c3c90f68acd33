#include "core/lan/cll/link.hh"

#include "core/text.hh"

namespace passgate::cll {
namespace {

// A peer that was heard so lately is still there, and the stack's ARP request needs no handshake.
constexpr uint64_t kRecently = 3 * kSecond;

// Not a probe or an announcement, which everyone must see.
bool asks_for_a_neighbour(const Frame& frame) {
  if (type_of(frame.data) != kArpType || load16(frame.data + arp::kOperation) != arp::kRequest) return false;
  Ipv4 asker = load32(frame.data + arp::kSender);
  return asker != 0 && asker != load32(frame.data + arp::kTarget);
}

}  // namespace

Link::Link(Settings settings, const Key& authority, SigningKey key, const Memory& memory)
    : settings_(std::move(settings)),
      authority_(authority),
      key_(std::move(key)),
      last_sent_(*memory.last_sent),
      peers_(memory, settings_.skew),
      requests_(settings_.checks),
      replies_(settings_.checks),
      broadcasts_(settings_.broadcast_checks) {}

void Link::install(const Credential& credential) {
  Certificate certificate = subject_of(credential);
  if (!authority_.vouches_for(credential)) throw InputError("it does not come from this authority");
  if (certificate.key() != key_.public_key()) throw InputError("it is for another key");
  Identity next = Identity::of(certificate);
  if (next.mac != self_.mac || next.ipv4 != self_.ipv4 || next.ipv6 != self_.ipv6) forget();
  if (next.router != self_.router) {
    for (auto& [mac, peer] : peers_) {
      for (auto& session : peer.sessions) session->renew_at = 0;
    }
  }
  credential_ = credential;
  self_ = next;
  end_ = certificate.end();
  announced_at_ = 0;
}

void Link::send(Frame& frame, Output& output) {
  Reason reason = send_inner(frame, output);
  frame.conclude(
      reason, reason == Reason::cll_sealed || reason == Reason::cll_legacy ? Exit::onward : Exit::replaced);
}

Reason Link::send_inner(Frame& frame, Output& output) {
  if (!is_ready(frame.time)) return Reason::cll_no_certificate;
  if (!fits_stack(frame)) return Reason::cll_too_big;
  // Addresses are the receiver's to judge: it could not trust this side to.
  if (Reason reason = check_inner(frame, nullptr, settings_.defences); reason != Reason::sound) return reason;
  if (source_of(frame.data) != self_.mac) return Reason::cll_foreign_source;

  if (!is_group(destination_of(frame.data))) return send_unicast(frame, output);
  if (asks_for_a_neighbour(frame)) return resolve(frame, output);
  send_signed(frame, output);
  return Reason::cll_signed;
}

Reason Link::send_unicast(Frame& frame, Output& output) {
  Mac mac = destination_of(frame.data);
  Peer* peer = peers_.find(mac);
  if (Session* session = peer ? peer->sending_session(frame.time) : nullptr) {
    if (frame.time >= session->renew_at) {
      if (Pending* pending = start(mac, frame.time); pending && pending->tries == 0) {
        pending->rollover = true;
        transmit(mac, *pending, frame.time, output);
      }
    }
    session->seal(frame);
    return Reason::cll_sealed;
  }
  if (const LegacyHost* host = legacy_by_mac(mac, frame.time)) return send_plain(frame, *host);

  Pending* pending = start_now(mac, frame.time, output);
  if (!pending || pending->held.size() == kMostHeld || held_ == kMostHeldInAll) return Reason::cll_full;
  pending->held.push_back(copy_of(frame));
  held_++;
  return Reason::cll_held;
}

Reason Link::resolve(const Frame& frame, Output& output) {
  Ipv4 asker = load32(frame.data + arp::kSender);
  Ipv4 address = load32(frame.data + arp::kTarget);
  Peer* peer = peers_.owner_of(address, frame.time);
  Session* session = peer ? peer->sending_session(frame.time) : nullptr;
  if (session && session->peer().ipv4 == address && frame.time < peer->heard_at + kRecently) {
    output.to_stack.push_back(arp_reply(address, peer->mac(), asker, self_.mac));
  } else if (const LegacyHost* host = legacy_by_address(address, frame.time)) {
    output.to_stack.push_back(arp_reply(address, host->mac, asker, self_.mac));
  } else {
    Pending* pending = start_now(kByAddress | address, frame.time, output);
    if (!pending) return Reason::cll_full;
    pending->asker = asker;
  }
  return Reason::cll_resolving;
}

// A switch floods frames for others too, and anyone can send this host's own frames back to it.
bool Link::is_for_us(const Frame& frame) const {
  Mac from = source_of(frame.data);
  Mac to = destination_of(frame.data);
  if (from == self_.mac || is_group(from)) return false;
  Kind kind = kind_of(frame);
  if (kind == Kind::signed_frame) return is_group(to);
  if (kind == Kind::request && to == kBroadcast) {
    return frame.length >= handshake::kTime && load32(frame.data + handshake::kTarget) == self_.ipv4;
  }
  return to == self_.mac || (kind == Kind::none && is_group(to));
}

void Link::sort(Frame& frame) const {
  Kind kind = kind_of(frame);
  if (kind != Kind::request && kind != Kind::reply) return frame.conclude(Reason::data);
  frame.conclude(is_for_us(frame) ? Reason::cll_handshake : Reason::cll_not_for_us, Exit::aside);
}

void Link::receive(Frame& frame, Output& output) {
  Reason reason = receive_any(frame, output);
  bool for_stack =
      reason == Reason::cll_unicast_ok || reason == Reason::cll_signed_ok || reason == Reason::cll_legacy;
  // The stack's device would refuse it, and the frames behind it would wait while the engine tried again.
  if (for_stack && !fits_stack(frame)) {
    reason = reason == Reason::cll_legacy ? split_plain(frame, output) : Reason::cll_too_big;
    for_stack = false;
  }
  frame.conclude(reason, for_stack ? Exit::onward : Exit::replaced);
}

Reason Link::receive_any(Frame& frame, Output& output) {
  if (frame.length < kHeaderSize) return Reason::cll_malformed;
  Kind kind = kind_of(frame);
  if (kind == Kind::dhcp) return Reason::cll_dhcp;
  if (!credential_.empty() && !is_for_us(frame)) return Reason::cll_not_for_us;
  if (!is_ready(frame.time)) return Reason::cll_no_certificate;
  if (type_of(frame.data) != kEtherType) return receive_plain(frame);
  if (kind == Kind::unicast) return receive_unicast(frame, output);
  if (kind == Kind::signed_frame) return receive_signed(frame);
  return receive_handshake(frame, nullptr, output);
}

Reason Link::receive_unicast(Frame& frame, Output& output) {
  if (frame.length < unicast::kOverhead + kShortestInner) return Reason::cll_malformed;
  Mac mac = source_of(frame.data);
  Peer* peer = peers_.find(mac);
  Session* session =
      peer ? peer->receiving_session(load32(frame.data + unicast::kSession), frame.time) : nullptr;
  if (!session) {
    recover(mac, peer, frame.time, output);
    return Reason::cll_no_session;
  }
  if (Reason reason = session->open(frame, settings_.defences); reason != Reason::sound) return reason;

  peer->heard_at = frame.time;
  if (!session->confirmed) {
    session->confirmed = true;
    if (peer->answer && peer->answer->session == session->number()) peer->answer.reset();
    settle(*session, output);
  }
  if (type_of(frame.data) == kEtherType) {
    return kind_of(frame) == Kind::hello ? Reason::cll_control : receive_handshake(frame, session, output);
  }
  Reason reason = check_inner(frame, &session->peer(), settings_.defences);
  return reason == Reason::sound ? Reason::cll_unicast_ok : reason;
}

// The sender has keys that this host lost in a restart, or is a forger. So it gets a request, but seldom, and
// not while a session with it is seen to work.
void Link::recover(Mac mac, Peer* peer, uint64_t now, Output& output) {
  if (peer && peer->sending_session(now) && now < peer->heard_at + kSecond) return;
  if ((peer ? peer->recoveries : strangers_).spend(now)) start_now(mac, now, output);
}

uint64_t Link::next_timestamp(uint64_t now) {
  // One that is too far ahead was stored under a wrong clock, and no peer with a right one took it.
  uint64_t last = last_sent_.get();
  last_sent_.set(last >= now && last - now < 2 * settings_.skew ? last + 1 : now);
  return last_sent_.get();
}

Reason Link::check_timestamp(uint64_t timestamp, const Stored* last, uint64_t now) const {
  if (!settings_.defences.replay) return Reason::sound;
  if (std::max(timestamp, now) - std::min(timestamp, now) > settings_.skew) return Reason::cll_stale;
  // Likewise: a stored time that could not have been accepted just now must not shut the peer out for years.
  bool used = last && timestamp <= last->get() && last->get() - timestamp <= 4 * settings_.skew;
  return used ? Reason::cll_replayed : Reason::sound;
}

// Whether the certificate, if it is genuine, lets its holder send this frame now.
Reason Link::check_claim(const Certificate& certificate, const Frame& frame) {
  if (certificate.mac() != source_of(frame.data) || certificate.ipv4() == 0)
    return Reason::cll_bad_certificate;
  const Peer* peer = peers_.find(certificate.mac());
  if (peer && peer->is_usurped_by(certificate, frame.time)) return Reason::cll_bad_certificate;
  bool valid = certificate.begin() <= frame.time + settings_.skew && frame.time < certificate.end();
  return valid || !settings_.defences.expiry ? Reason::sound : Reason::cll_expired;
}

Reason Link::authenticate(const Credential& credential, Message message, const uint8_t* signature) {
  if (!settings_.defences.signatures) return Reason::sound;
  Certificate certificate = subject_of(credential);
  const Peer* peer = peers_.find(certificate.mac());
  bool known = peer && peer->credential == credential;
  if (!known && !authority_.vouches_for(credential)) return Reason::cll_bad_certificate;
  return verify(certificate.key(), message, signature) ? Reason::sound : Reason::cll_bad_signature;
}

std::string Link::stats_text() const {
  const std::pair<const char*, uint64_t> counts[] = {{"started", stats_.started},
                                                     {"completed", stats_.completed},
                                                     {"failed", stats_.failed},
                                                     {"yielded", stats_.yielded},
                                                     {"answered", stats_.answered},
                                                     {"retransmitted", stats_.retransmitted},
                                                     {"rollovers", stats_.rollovers},
                                                     {"checks", stats_.checks},
                                                     {"failed_checks", stats_.failed_checks},
                                                     {"held_dropped", stats_.held_dropped},
                                                     {"pending", pending_.size()},
                                                     {"peers", peers_.size()}};
  std::string text;
  for (const auto& [name, count] : counts) text.append(name).append(" " + std::to_string(count) + '\n');
  return text;
}

std::string Link::peers_text(uint64_t now) {
  std::map<Mac, std::string> lines;
  for (const auto& [mac, peer] : peers_) {
    const Session* session = peer.sending_session(now);
    uint8_t flags = peer.credential.empty() ? 0 : subject_of(peer.credential).flags();
    const char* roles[] = {"host", "router", "dhcp-server", "router,dhcp-server"};
    const char* state = !session ? "none" : session->encrypted() ? "encrypted" : "authenticated";
    lines[mac] = mac_text(mac) + ' ' + ipv4_text(peer.address()) + ' ' + state + ' ' +
                 roles[flags & (Certificate::kRouter | Certificate::kDhcpServer)] + '\n';
  }
  std::string text;
  for (const auto& [mac, line] : lines) text += line;
  return text;
}

std::string Link::address_text() const {
  return self_.ipv4 == 0 ? "" : ipv4_text(self_.ipv4) + ' ' + std::to_string(end_ / kSecond) + '\n';
}

}  // namespace passgate::cll
