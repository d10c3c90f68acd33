#pragma once

#include "frameelement.hh"
#include "passportstate.hh"
#include "core/passport/stamper.hh"

CLICK_DECLS

/*
=c

PassportStamp(STATE [, MTU])

=s passgate

stamps the AS's own packets as they leave it

=d

Takes Ethernet frames bound for an external port, and gives those from our own addresses a MAC for each
upgraded AS on their path. Output 1 leads back into Linux: it carries "too big" messages, and tunnelled
packets that belong on another port. Output 2 gets the dropped packets. Both are optional.

MTU is the largest IP packet that the port sends; the default is 1500. Packets with less than 220 bytes of
headroom are copied.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PassportState, PassportVerify, PassportRepair
*/
class PassportStamp : public FrameElement {
 public:
  PassportStamp() : FrameElement(2, passgate::passport::kMaxOverhead) {}

  const char* class_name() const override { return "PassportStamp"; }
  const char* port_count() const override { return "1/1-3"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  PassportState* passport_ = nullptr;
  std::vector<std::unique_ptr<passgate::passport::Stamper>> stampers_;  // by thread
};

CLICK_ENDDECLS
