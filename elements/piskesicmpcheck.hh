#pragma once

#include "piskeshostelement.hh"
#include "core/piskes/hosts/errors.hh"

CLICK_DECLS

/*
=c

PiskesIcmpCheck(STATE [, SIGNERS, PUBLIC, PROTOCOL, WINDOW, RATE])

=s passgate

refuses forged ICMP errors

=d

Takes Ethernet frames bound for hosts, after PassportStrip and before PiskesHostVerify. An error that
PiskesIcmpSign has signed passes unchanged if it is authentic and fresh. One that is unsigned, or whose key is
not here yet, takes output 1, or output 0 without it; but from an address in SIGNERS it is dropped like a
forged one, to output 2 if that exists. docs/piskes-hosts.md has the arguments.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=h load read-only
The packets in the replay filters, over those that RATE allows.

=a PiskesIcmpSign, PiskesHostVerify, PiskesState
*/
class PiskesIcmpCheck : public PiskesHostElement {
 public:
  const char* class_name() const override { return "PiskesIcmpCheck"; }
  const char* port_count() const override { return "1/1-3"; }

 private:
  int configure_with_state(Args& args) override;
  void step(const passgate::piskes::HostView& view, passgate::Frame& frame, size_t cause) override;

  std::unique_ptr<passgate::piskes::ErrorChecker> checker_;
};

CLICK_ENDDECLS
