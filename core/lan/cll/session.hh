// A security association: the keys that one handshake gave two hosts, and the unicast frames under them.
#pragma once

#include "core/fpac/window.hh"
#include "core/lan/cll/inner.hh"

namespace passgate::cll {

class Session {
 public:
  Session(const SessionKeys& keys, bool initiator, bool encrypted, const Identity& peer);

  uint32_t number() const { return number_; }
  bool encrypted() const { return encrypted_; }
  const Identity& peer() const { return peer_; }

  // In place, in the frame's headroom.
  void seal(Frame& frame);
  Bytes sealed(const Bytes& inner);
  // Leaves the inner frame if the result is `sound`.
  Reason open(Frame& frame, const Defences& defences);

  bool confirmed;  // the peer is known to have the keys
  uint64_t renew_at = 0;
  uint64_t send_until = 0;
  uint64_t receive_until = 0;

 private:
  uint32_t number_;
  bool encrypted_;
  Identity peer_;
  Gcm sealer_;
  Gcm opener_;
  uint64_t sequence_ = 0;
  fpac::Window window_;
};

}  // namespace passgate::cll
