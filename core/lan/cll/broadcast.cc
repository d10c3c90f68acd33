// Broadcast and multicast. A key that all receivers shared would let each forge the others, so these are
// signed.
#include "core/lan/cll/link.hh"

namespace passgate::cll {

using namespace signed_frame;

namespace {

constexpr Piece kSignedLabel = "passgate cll 1 signed";

}  // namespace

void Link::send_signed(const Frame& frame, Output& output) {
  bool fits = frame.length + kOverhead + credential_.size() <= kEthernetHeaderSize + settings_.mtu;
  if (!fits && frame.time >= announced_at_ + kSecond) {
    Bytes hello = hello_frame(kBroadcast, self_.mac);
    output.to_wire.push_back(sign(hello.data(), hello.size(), true, frame.time));
    announced_at_ = frame.time;
  }
  output.to_wire.push_back(sign(frame.data, frame.length, fits, frame.time));
  if (settings_.legacy_broadcast && type_of(frame.data) == ether_type::kIpv4) {
    output.to_wire.push_back(copy_of(frame));
  }
}

Bytes Link::sign(const uint8_t* inner, size_t length, bool with_credential, uint64_t now) {
  size_t carried = with_credential ? credential_.size() : 0;
  Bytes frame =
      blank_frame(destination_of(inner), self_.mac, Kind::signed_frame, length + kOverhead + carried);
  frame[kCount] = carried / kCertificateSize;
  std::copy(inner + kBodyAt, inner + length, std::copy_n(credential_.begin(), carried, &frame[kCredential]));
  store16(&frame[kLength], length - kBodyAt);
  store64(&frame[kTime], next_timestamp(now));
  Piece whole = piece(frame);
  key_.sign({kSignedLabel, whole.substr(0, kSignature), whole.substr(kCredential)}, &frame[kSignature]);
  return frame;
}

Reason Link::receive_signed(Frame& frame) {
  uint8_t* at = frame.data;
  if (frame.length < kCredential || at[kCount] > kMostCertificates || at[kZero] != 0)
    return Reason::cll_malformed;
  size_t body_at = kCredential + at[kCount] * kCertificateSize;
  size_t end = body_at + load16(at + kLength);
  if (end > frame.length || end - body_at < kShortestInner - kBodyAt) return Reason::cll_malformed;

  Peer* peer = peers_.find(source_of(at));
  uint64_t timestamp = load64(at + kTime);
  Reason reason = check_timestamp(timestamp, peer ? &peer->record.last_signed : nullptr, frame.time);
  if (reason != Reason::sound) return reason;
  Credential credential(at + kCredential, at + body_at);
  if (credential.empty() && peer) credential = peer->credential;
  if (credential.empty()) return Reason::cll_no_certificate;
  Certificate certificate = subject_of(credential);
  if (reason = check_claim(certificate, frame); reason != Reason::sound) return reason;
  if (!broadcasts_.spend(frame.time)) return Reason::cll_over_budget;
  reason = authenticate(credential,
                        {kSignedLabel, piece(at, kSignature), piece(at + kCredential, end - kCredential)},
                        at + kSignature);
  if (reason != Reason::sound) return reason;

  peer = peers_.admit(credential, frame.time);
  if (!peer) return Reason::cll_full;
  peer->record.last_signed.set(timestamp);
  frame.length = end;
  frame.remove(at + kBodyAt, body_at - kBodyAt);
  if (kind_of(frame) == Kind::hello) return Reason::cll_control;
  Identity sender = Identity::of(certificate);
  reason = check_inner(frame, &sender, settings_.defences);
  return reason == Reason::sound ? Reason::cll_signed_ok : reason;
}

}  // namespace passgate::cll
