#pragma once

#include "frameelement.hh"
#include "passportstate.hh"
#include "core/passport/verifier.hh"

CLICK_DECLS

/*
=c

PassportVerify(STATE, NEIGHBOR [, EXCHANGE, RELATION, LINK, CUSTOMER])

=s passgate

verifies packets as they enter the AS

=d

Takes Ethernet frames from an external port. Verified packets leave by output 0; demoted, legacy and skipped
ones by output 1, or by output 0 without it; dropped ones by output 2 if it exists. The verdict also stays in
the packet, for PassportStrip to read after Linux has routed it.

NEIGHBOR is the AS at the other end, and RELATION what it is to us. At an exchange, EXCHANGE lists ETHERNET=AS
for each member. LINK and CUSTOMER are the parts of our own space that may arrive here.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PassportState, PassportStamp, PassportStrip, LinkControl
*/
class PassportVerify : public FrameElement {
 public:
  const char* class_name() const override { return "PassportVerify"; }
  const char* port_count() const override { return "1/1-3"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  PassportState* passport_ = nullptr;
  std::vector<std::unique_ptr<passgate::passport::Verifier>> verifiers_;  // by thread
};

CLICK_ENDDECLS
