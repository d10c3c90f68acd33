#pragma once

#include "frameelement.hh"
#include "passportstate.hh"

CLICK_DECLS

/*
=c

PassportStrip(STATE [, LOCAL_ONLY])

=s passgate

removes finished shims, and sorts packets by verdict

=d

Takes Ethernet frames bound for a host or an external port. Shims that have reached their destination AS are
removed, and tunnels end. Packets for the verified queue leave by output 0, and the others by output 1 if it
exists.

With LOCAL_ONLY, only packets to the router's own addresses are stripped: use that on the way into Linux.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PassportState, PassportVerify, PassportClassify
*/
class PassportStrip : public FrameElement {
 public:
  const char* class_name() const override { return "PassportStrip"; }
  const char* port_count() const override { return "1/1-2"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  PassportState* passport_ = nullptr;
  bool local_only_ = false;
};

CLICK_ENDDECLS
