// The handshake: a signed X25519 exchange in two frames, and the hello that confirms it.
#include "core/crypto/ciphers.hh"
#include "core/lan/cll/link.hh"
#include "core/text.hh"

namespace passgate::cll {

using namespace handshake;

namespace {

constexpr Piece kRequestLabel = "passgate cll 1 request", kReplyLabel = "passgate cll 1 reply";

// How long keys outlive ROLLOVER, if no new ones come. The receiver allows for frames on their way.
constexpr uint64_t kSendingGrace = 50 * kSecond, kReceivingGrace = 60 * kSecond;

Piece signed_part(Piece frame) { return frame.substr(0, frame.size() - kSignatureSize); }
uint8_t* signature_of(Bytes& frame) { return &frame[frame.size() - kSignatureSize]; }

void put_on_wire(const Bytes& frame, Session* through, Output& output) {
  output.to_wire.push_back(through ? through->sealed(frame) : frame);
}

}  // namespace

// A request or reply whose length is right.
struct Link::Handshake {
  const Frame& frame;
  Piece whole;  // without padding
  Credential credential;
  Certificate certificate;

  Block nonce() const { return array_at<kBlockSize>(frame.data + kNonce); }
  Key key() const { return array_at<32>(frame.data + kKey); }
};

void Link::connect(Ipv4 address, uint64_t now) {
  if (!is_ready(now)) throw InputError("this host has no valid certificate");
  if (!start(kByAddress | address, now)) throw InputError("too many handshakes are under way");
}

void Link::roll_over(uint64_t now) {
  for (auto& [mac, peer] : peers_) {
    Session* session = peer.sending_session(now);
    if (!session) continue;
    session->renew_at = now;  // so that traffic starts it, if there is no room now
    if (Pending* pending = start(mac, now); pending && pending->tries == 0) pending->rollover = true;
  }
}

void Link::forget() {
  for (auto& [mac, peer] : peers_) {
    peer.sessions.clear();
    peer.answer.reset();
  }
  while (!pending_.empty()) finish(pending_.begin());
}

void Link::tick(uint64_t now, Output& output) {
  for (auto entry = pending_.begin(); entry != pending_.end();) {
    auto& [target, pending] = *entry;
    if (now >= pending.due_at && (pending.tries >= settings_.tries || !is_ready(now))) {
      stats_.failed++;
      entry = finish(entry);
      continue;
    }
    if (now >= pending.due_at) transmit(target, pending, now, output);
    ++entry;
  }
  if (now >= expired_at_ + kSecond) {
    peers_.expire(now);
    expired_at_ = now;
  }
}

// The handshake with `target`, which is new if it has had no tries. Null if there is no room. The two kinds
// of target have their own limits, so that a scan of the subnet through a router cannot stop its rollovers.
Link::Pending* Link::start(Target target, uint64_t now) {
  if (auto found = pending_.find(target); found != pending_.end()) return &found->second;
  bool by_address = target & kByAddress;
  if ((by_address ? pending_by_address_ : pending_.size() - pending_by_address_) == kMostPending)
    return nullptr;
  pending_by_address_ += by_address;
  stats_.started++;
  Pending& pending = pending_[target];
  pending.started_at = now;
  return &pending;
}

Link::Pending* Link::start_now(Target target, uint64_t now, Output& output) {
  Pending* pending = start(target, now);
  if (pending && pending->tries == 0) transmit(target, *pending, now, output);
  return pending;
}

void Link::transmit(Target target, Pending& pending, uint64_t now, Output& output) {
  if (pending.key) {
    stats_.retransmitted++;
  } else {
    pending.request = make_handshake(Kind::request, target, random_block(), pending.key.emplace(), now);
    key_.sign({kRequestLabel, signed_part(piece(pending.request))}, signature_of(pending.request));
    pending.started_at = now;
  }
  // If the old session brings no reply, the peer may have lost it.
  const Peer* peer = pending.rollover && 2 * pending.tries < settings_.tries ? peers_.find(target) : nullptr;
  put_on_wire(pending.request, peer ? peer->sending_session(now) : nullptr, output);
  pending.tries++;
  pending.due_at = now + settings_.retry;
}

Link::PendingMap::iterator Link::finish(PendingMap::iterator pending) {
  held_ -= pending->second.held.size();
  stats_.held_dropped += pending->second.held.size();
  pending_by_address_ -= (pending->first & kByAddress) != 0;
  return pending_.erase(pending);
}

// All but the signature.
Bytes Link::make_handshake(Kind kind, Target target, const Block& nonce, const EphemeralKey& key,
                           uint64_t now) {
  bool by_address = target & kByAddress;
  Bytes frame = blank_frame(by_address ? kBroadcast : target, self_.mac, kind,
                            kCredential + credential_.size() + kSignatureSize);
  frame[kFlags] = settings_.encrypt ? kWantsEncryption : 0;
  frame[kCount] = credential_.size() / kCertificateSize;
  store32(&frame[kTarget], by_address ? static_cast<Ipv4>(target) : 0);
  store64(&frame[kTime], next_timestamp(now));
  store_raw(&frame[kNonce], nonce);
  store_raw(&frame[kKey], key.public_key());
  std::copy(credential_.begin(), credential_.end(), &frame[kCredential]);
  return frame;
}

// `through` is the session in which the frame came, if it is part of a rollover.
Reason Link::receive_handshake(const Frame& frame, Session* through, Output& output) {
  Kind kind = kind_of(frame);
  if ((kind != Kind::request && kind != Kind::reply) || frame.length < kCredential)
    return Reason::cll_malformed;
  size_t count = frame.data[kCount];
  size_t signature_at = kCredential + count * kCertificateSize;
  if (count == 0 || count > kMostCertificates || frame.length < signature_at + kSignatureSize ||
      frame.data[kFlags] & ~kWantsEncryption) {
    return Reason::cll_malformed;
  }
  Credential credential(frame.data + kCredential, frame.data + signature_at);
  Handshake theirs{frame, piece(frame.data, signature_at + kSignatureSize), credential,
                   subject_of(credential)};
  return kind == Kind::request ? receive_request(theirs, through, output)
                               : receive_reply(theirs, through, output);
}

Reason Link::check_handshake(const Handshake& handshake, Message message, Budget& budget) {
  if (Reason reason = check_claim(handshake.certificate, handshake.frame); reason != Reason::sound)
    return reason;
  if (!budget.spend(handshake.frame.time)) return Reason::cll_over_budget;
  Reason reason = authenticate(handshake.credential, message,
                               handshake.frame.data + handshake.whole.size() - kSignatureSize);
  stats_.checks++;
  stats_.failed_checks += reason != Reason::sound;
  return reason;
}

Reason Link::receive_request(const Handshake& request, Session* through, Output& output) {
  uint64_t now = request.frame.time;
  uint64_t timestamp = load64(request.frame.data + kTime);
  Mac mac = source_of(request.frame.data);
  Peer* peer = peers_.find(mac);
  if (peer && peer->answer && peer->answer->nonce == request.nonce()) {
    if (now >= peer->answer->sent_at + settings_.retry / 2) {
      put_on_wire(peer->answer->reply, through, output);
      peer->answer->sent_at = now;
    }
    return Reason::cll_retransmission;
  }

  Reason reason = check_timestamp(timestamp, peer ? &peer->record.last_request : nullptr, now);
  if (reason != Reason::sound) return reason;
  reason = check_handshake(request, {kRequestLabel, signed_part(request.whole)},
                           through && peer ? peer->rollovers : requests_);
  if (reason != Reason::sound) return reason;
  if (wins_conflict(request.certificate, now, output)) return Reason::cll_conflict;
  peer = peers_.admit(request.credential, now);
  if (!peer) return Reason::cll_full;
  peer->record.last_request.set(timestamp);

  EphemeralKey key;
  Bytes reply = make_handshake(Kind::reply, mac, request.nonce(), key, now);
  key_.sign({kReplyLabel, piece(sha256({request.whole})), signed_part(piece(reply))}, signature_of(reply));
  std::optional<SessionKeys> keys = key.agree(request.key(), sha256({request.whole, piece(reply)}));
  if (!keys) return Reason::cll_bad_signature;

  put_on_wire(reply, through, output);  // first, as the new session may push `through` out
  Session& session = establish(*peer, *keys, reply, request);
  peer->answer = {request.nonce(), std::move(reply), session.number(), now};
  stats_.answered++;
  return Reason::cll_request_ok;
}

// Of two crossing requests, that of the higher MAC stands. It wins only once: if the rival's comes again,
// then ours is not getting through, and insisting would leave both without a session. The loser holds its
// request back but keeps it, in case the winner's was an old one that someone replayed.
bool Link::wins_conflict(const Certificate& rival, uint64_t now, Output& output) {
  for (Target target : {rival.mac(), kByAddress | rival.ipv4()}) {
    auto found = pending_.find(target);
    if (found == pending_.end() || found->second.won_conflict) continue;
    Pending& ours = found->second;
    if (self_.mac < rival.mac()) {
      ours.due_at = now + settings_.retry;
      continue;
    }
    ours.won_conflict = true;
    transmit(target, ours, now, output);
    return true;
  }
  return false;
}

Reason Link::receive_reply(const Handshake& reply, Session* through, Output& output) {
  uint64_t now = reply.frame.time;
  Mac mac = source_of(reply.frame.data);
  // Only the certified owner of what a request sought can be found to answer it.
  for (Target target : {mac, kByAddress | reply.certificate.ipv4()}) {
    auto found = pending_.find(target);
    if (found == pending_.end()) continue;
    Pending& ours = found->second;
    if (!ours.key || array_at<kBlockSize>(&ours.request[kNonce]) != reply.nonce()) continue;

    Peer* peer = peers_.find(mac);
    Reason reason =
        check_handshake(reply, {kReplyLabel, piece(sha256({piece(ours.request)})), signed_part(reply.whole)},
                        through && peer ? peer->rollovers : replies_);
    if (reason != Reason::sound) return reason;
    std::optional<SessionKeys> keys =
        ours.key->agree(reply.key(), sha256({piece(ours.request), reply.whole}));
    if (!keys) return Reason::cll_bad_signature;
    peer = peers_.admit(reply.credential, now);
    if (!peer) return Reason::cll_full;

    ours.completed = true;
    stats_.rollovers += ours.rollover;
    if (stats_.delays.size() == kMostDelays) stats_.delays.pop_front();
    stats_.delays.push_back(now - std::min(now, ours.started_at));
    peer->heard_at = now;
    Session& session = establish(*peer, *keys, ours.request, reply);
    output.to_wire.push_back(session.sealed(hello_frame(mac, self_.mac)));
    settle(session, output);
    return Reason::cll_reply_ok;
  }
  return Reason::cll_unsolicited;
}

Session& Link::establish(Peer& peer, const SessionKeys& keys, const Bytes& ours, const Handshake& theirs) {
  uint64_t now = theirs.frame.time;
  bool initiator = kind_of(theirs.frame) == Kind::reply;
  bool encrypted = settings_.encrypt || theirs.frame.data[kFlags] & kWantsEncryption;
  Session& session =
      peer.add(std::make_unique<Session>(keys, initiator, encrypted, Identity::of(theirs.certificate)));

  // The peer goes by the certificate that it was shown, even if a newer one has come since.
  Certificate shown{array_at<kCertificateSize>(&ours[kCredential])};
  uint64_t end = settings_.defences.expiry ? std::min(shown.end(), theirs.certificate.end()) : UINT64_MAX;
  // DHCP renews a lease half way, so by three quarters there is a new certificate to show.
  uint64_t age = std::min(settings_.rollover, std::max((end - std::min(end, now)) / 4 * 3, kSecond));
  session.renew_at = now + age + (initiator ? 0 : age / 8);  // so that the two seldom cross
  session.renew_at = std::min(session.renew_at, now + settings_.rollover + kSendingGrace / 2);
  session.send_until = std::min(end, now + settings_.rollover + kSendingGrace);
  session.receive_until = std::min(end, now + settings_.rollover + kReceivingGrace);
  return session;
}

// Both sides have the session now, so whatever waited for one goes ahead.
void Link::settle(Session& session, Output& output) {
  const Identity& peer = session.peer();
  for (Target target : {peer.mac, kByAddress | peer.ipv4}) {
    auto found = pending_.find(target);
    if (found == pending_.end()) continue;
    Pending& pending = found->second;
    if (pending.asker) output.to_stack.push_back(arp_reply(peer.ipv4, peer.mac, *pending.asker, self_.mac));
    for (const Bytes& frame : pending.held) output.to_wire.push_back(session.sealed(frame));
    held_ -= pending.held.size();
    pending.held.clear();
    (pending.completed ? stats_.completed : stats_.yielded)++;
    finish(found);
  }
}

}  // namespace passgate::cll
