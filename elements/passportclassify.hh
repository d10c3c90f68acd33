#pragma once

#include "frameelement.hh"
#include "passportstate.hh"

CLICK_DECLS

/*
=c

PassportClassify(STATE)

=s passgate

sorts packets by verdict

=d

Takes Ethernet frames bound for another Passgate router of the same AS, which will read the verdict too, so
shims stay on. Packets for the verified queue leave by output 0, and the others by output 1.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PassportState, PassportStrip
*/
class PassportClassify : public FrameElement {
 public:
  const char* class_name() const override { return "PassportClassify"; }
  const char* port_count() const override { return "1/2"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  PassportState* passport_ = nullptr;
};

CLICK_ENDDECLS
