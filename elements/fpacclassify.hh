#pragma once

#include "fpacstate.hh"
#include "frameelement.hh"
#include "core/fpac/steps.hh"

CLICK_DECLS

/*
=c

FpacClassify(STATE)

=s passgate

admits packets to their reservations

=d

Takes Ethernet frames bound for any port, with or without a Passport shim. A packet whose code is authentic
and new, and whose reservation has tokens for it, leaves by output 1. Packets without a reservation leave by
output 0. Forged, replayed and excess ones are dropped, to output 2 if it exists.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a FpacState, FpacStamp
*/
class FpacClassify : public FrameElement {
 public:
  const char* class_name() const override { return "FpacClassify"; }
  const char* port_count() const override { return "1/1-3"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  const FpacState* fpac_ = nullptr;
};

CLICK_ENDDECLS
