#pragma once

#include "fpacstate.hh"
#include "frameelement.hh"
#include "core/fpac/steps.hh"

CLICK_DECLS

/*
=c

FpacStrip(STATE)

=s passgate

hides FPAC from unmodified hosts

=d

Takes Ethernet frames bound for a host port, after PassportStrip, and removes their FPAC option. Where a "too
big" message quotes a packet with that option, it lowers the reported MTU to leave room for it.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a FpacState, FpacStamp
*/
class FpacStrip : public FrameElement {
 public:
  const char* class_name() const override { return "FpacStrip"; }
  const char* port_count() const override { return "1/1"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  const FpacState* fpac_ = nullptr;
};

CLICK_ENDDECLS
