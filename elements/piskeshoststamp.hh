#pragma once

#include "piskeshostelement.hh"

CLICK_DECLS

/*
=c

PiskesHostStamp(STATE, HOSTS, PEERS [, EXCEPT, PUBLIC, MTU, NONCE])

=s passgate

authenticates the packets of unmodified hosts

=d

Takes Ethernet frames from the hosts. A packet from HOSTS to PEERS, with neither address in EXCEPT, goes into
a UDP datagram with an authenticator, 44 bytes more. Others pass unchanged. PUBLIC is the address, for each
family, that a NAT further out gives to the hosts. Output 1 carries "too big" messages back to the hosts, and
dropped packets take output 2 if it exists. docs/piskes-hosts.md has the arguments.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PiskesHostVerify, PiskesState
*/
class PiskesHostStamp : public PiskesHostElement {
 public:
  PiskesHostStamp() : PiskesHostElement(passgate::piskes::Authenticator::kOverhead) {}

  const char* class_name() const override { return "PiskesHostStamp"; }
  const char* port_count() const override { return "1/1-3"; }

 private:
  int configure_with_state(Args& args) override;
  void step(const passgate::piskes::HostView& view, passgate::Frame& frame, size_t cause) override;

  std::unique_ptr<passgate::piskes::HostStamper> stamper_;
};

CLICK_ENDDECLS
