#pragma once

#include "frameelement.hh"
#include "passportstate.hh"

CLICK_DECLS

/*
=c

PassportSourceCheck(STATE)

=s passgate

keeps hosts to their own AS's addresses

=d

Takes Ethernet frames from a host port. Packets with a foreign source or a Passport shim are dropped, to
output 1 if it exists. Every host port needs one, because PassportStamp vouches for whatever gets past it.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PassportState, PassportStamp
*/
class PassportSourceCheck : public FrameElement {
 public:
  PassportSourceCheck() : FrameElement(1) {}

  const char* class_name() const override { return "PassportSourceCheck"; }
  const char* port_count() const override { return "1/1-2"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  PassportState* passport_ = nullptr;
};

CLICK_ENDDECLS
