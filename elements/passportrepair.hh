#pragma once

#include "frameelement.hh"
#include "passportstate.hh"

CLICK_DECLS

/*
=c

PassportRepair(STATE [, MTU])

=s passgate

hides stamping from unmodified hosts

=d

Takes Ethernet frames on their way to our hosts. It removes the shim from the packet that an ICMP error
quotes, so that the host can match it, and lowers a reported MTU by as much. Given the external port's MTU, it
also clamps the MSS of arriving TCP SYNs, so that the host's segments leave room for the shim.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PassportState, PassportStamp
*/
class PassportRepair : public FrameElement {
 public:
  const char* class_name() const override { return "PassportRepair"; }
  const char* port_count() const override { return "1/1"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  PassportState* passport_ = nullptr;
  uint32_t mtu_ = 0;
};

CLICK_ENDDECLS
