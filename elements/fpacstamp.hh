#pragma once

#include "fpacstate.hh"
#include "frameelement.hh"
#include "core/fpac/steps.hh"

CLICK_DECLS

/*
=c

FpacStamp(STATE [, MTU, LOCAL])

=s passgate

gives the packets of our reservations their code

=d

Takes Ethernet frames bound for an external port, before PassportStamp, and adds an FPAC option to those that
match a reservation for which this router sends. A packet that the option would push past MTU is dropped, to
output 2 if it exists; output 1 carries the "too big" message back into Linux, from one of the LOCAL
addresses.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a FpacState, FpacClassify, PassportStamp
*/
class FpacStamp : public FrameElement {
 public:
  FpacStamp() : FrameElement(2, passgate::fpac::kMaxOverhead) {}

  const char* class_name() const override { return "FpacStamp"; }
  const char* port_count() const override { return "1/1-3"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  const FpacState* fpac_ = nullptr;
  passgate::fpac::Port port_;
};

CLICK_ENDDECLS
