#pragma once

#include "piskeshostelement.hh"

CLICK_DECLS

/*
=c

PiskesHostVerify(STATE, HOSTS, PEERS [, EXCEPT, PUBLIC, MTU, WINDOW, RATE])

=s passgate

verifies packets for unmodified hosts, and restores them

=d

Takes Ethernet frames bound for the hosts. A packet from PEERS to HOSTS, with neither address in EXCEPT, must
carry a fresh authenticator, which is removed; otherwise it is dropped, to output 2 if that exists. Packets
from others, and routers' errors, take output 1, or output 0 without it. docs/piskes-hosts.md has the
arguments.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=h load read-only
The packets in the replay filters, over those that RATE allows.

=a PiskesHostStamp, PiskesIcmpCheck, PiskesState
*/
class PiskesHostVerify : public PiskesHostElement {
 public:
  const char* class_name() const override { return "PiskesHostVerify"; }
  const char* port_count() const override { return "1/1-3"; }

 private:
  int configure_with_state(Args& args) override;
  void step(const passgate::piskes::HostView& view, passgate::Frame& frame, size_t cause) override;

  std::unique_ptr<passgate::piskes::HostVerifier> verifier_;
};

CLICK_ENDDECLS
