#include "core/lan/cll/session.hh"

namespace passgate::cll {

using namespace unicast;

Session::Session(const SessionKeys& keys, bool initiator, bool encrypted, const Identity& peer)
    : confirmed(initiator),
      number_(load32(keys.number.data())),
      encrypted_(encrypted),
      peer_(peer),
      sealer_(initiator ? keys.initiator : keys.responder, Gcm::Use::seal, encrypted),
      opener_(initiator ? keys.responder : keys.initiator, Gcm::Use::open, encrypted) {}

void Session::seal(Frame& frame) {
  frame.insert(frame.data + kBodyAt, kOverhead);
  uint8_t* at = frame.data;
  write_kind(at, Kind::unicast);
  store32(at + kSession, number_);
  store64(at + kSequence, sequence_);
  sealer_.seal(sequence_++, piece(at, kTag), at + kBody, frame.length - kBody, at + kTag);
}

Bytes Session::sealed(const Bytes& inner) {
  Bytes whole(kOverhead + inner.size());
  std::copy(inner.begin(), inner.end(), whole.begin() + kOverhead);
  Frame frame{&whole[kOverhead], static_cast<uint32_t>(inner.size()), {}, {}, 0};
  seal(frame);
  return whole;
}

Reason Session::open(Frame& frame, const Defences& defences) {
  uint8_t* at = frame.data;
  uint64_t sequence = load64(at + kSequence);
  bool authentic = opener_.open(sequence, piece(at, kTag), at + kBody, frame.length - kBody, at + kTag);
  if (!authentic && defences.tags) {
    // The text is decrypted by now, and a capture of the dropped frames must not show it.
    if (encrypted_) std::fill(at + kBody, at + frame.length, 0);
    return Reason::cll_bad_tag;
  }
  frame.remove(at + kBodyAt, kOverhead);
  bool fresh = window_.admit(sequence, false) == fpac::Window::Result::fresh;
  return fresh || !defences.replay ? Reason::sound : Reason::cll_replayed;
}

}  // namespace passgate::cll
